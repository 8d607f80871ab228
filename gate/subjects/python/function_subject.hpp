// A Python function, as a kernel under test. python/attncheck/_caller.py is the other end: it turns
// a message into a call of the function, and what comes back into a message.
#pragma once

#include <functional>
#include <memory>

#include "gate/subjects/python/function_info.hpp"
#include "gate/subjects/python/function_message.hpp"

namespace attncheck {

/// The function's process ended or hung before it answered.
class FunctionLost : public std::runtime_error {
 public:
  FunctionLost(const std::string& what, bool by_hanging) : runtime_error(what), hung(by_hanging) {}

  bool hung;
};

/// Takes a call to the function, which has so many seconds to answer. May throw FunctionLost.
using FunctionExchange = std::function<FunctionMessage(const FunctionMessage&, double seconds)>;

/// Calls the function at once, under these settings, to find out what its signature does not show.
/// `restart` gives it a new process, if that can be done.
std::unique_ptr<Subject> open_function(FunctionInfo info, FunctionExchange exchange,
                                       ptxemu::Settings settings,
                                       std::function<void()> restart = {});

}  // namespace attncheck
