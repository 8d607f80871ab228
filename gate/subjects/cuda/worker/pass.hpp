#pragma once

#include "gate/subjects/cuda/protocol.hpp"
#include "gate/subjects/cuda/worker/library.hpp"

namespace attncheck::worker {

/// Copies the request's buffers to the device, calls the subject, and copies them back.
protocol::Reply run_pass(const Library& library, protocol::Request& request);

}  // namespace attncheck::worker
