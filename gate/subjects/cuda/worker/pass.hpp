#pragma once

#include "gate/subjects/cuda/protocol.hpp"
#include "gate/subjects/cuda/worker/library.hpp"

namespace attncheck::worker {

struct PassResult {
  protocol::Reply reply;
  std::string message;
  std::vector<std::string> kernels;
  std::vector<KernelLaunch> launches;  // if they were timed or listed
};

/// Copies the buffers to the device, calls the subject, and copies them back.
PassResult run_pass(const Library& library, const protocol::Request& request,
                    protocol::Buffers& buffers);

}  // namespace attncheck::worker
