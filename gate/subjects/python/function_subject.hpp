// A Python function, as a kernel under test. python/attncheck/_caller.py is the other end: it turns
// a message into a call of the function, and what comes back into a message.
#pragma once

#include <functional>
#include <memory>

#include "gate/subjects/python/function_info.hpp"

namespace attncheck {

struct FunctionMessage {
  std::string header;  // JSON, which lists the tensors
  std::string values;  // of those tensors, one after another, as float64
};

/// The function's process ended or hung before it answered.
class FunctionLost : public std::runtime_error {
 public:
  FunctionLost(const std::string& what, bool by_hanging) : runtime_error(what), hung(by_hanging) {}

  bool hung;
};

/// Takes a call to the function, which has so many seconds to answer. May throw FunctionLost.
using FunctionExchange = std::function<FunctionMessage(const FunctionMessage&, double seconds)>;

/// Calls the function at once if the info is unsure of grouped heads, under these settings.
std::unique_ptr<Subject> open_function(FunctionInfo info, FunctionExchange exchange,
                                       ptxemu::Settings settings);

}  // namespace attncheck
