#pragma once

#include <functional>

#include "gate/subjects/cuda/protocol.hpp"
#include "gate/subjects/cuda/worker/library.hpp"

namespace attncheck::worker {

/// Copies the request's buffers to the device, calls the subject, and copies them back. It sends
/// one reply, even if the subject answers a fault of the device by ending the process.
void run_pass(const Library& library, protocol::Request& request,
              const std::function<void(const protocol::Reply&)>& send);

}  // namespace attncheck::worker
