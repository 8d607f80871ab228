// The messages that carry a call to a Python function, and its answer back. The other end is
// python/attncheck/_call.py and _caller.py.
#pragma once

#include "cases/stored_call.hpp"
#include "gate/subjects/subject.hpp"

namespace attncheck {

struct FunctionMessage {
  std::string header;  // JSON, which lists the tensors
  std::string values;  // of those tensors, one after another, as float64
};

struct FunctionAnswer : KernelResult {
  bool raised = false;       // an exception of any kind, which may be an emulated kernel's fault
  bool device_lost = false;  // its process can use the GPU no more
  /// The features whose keywords may be what the function raised on.
  std::vector<Feature> suspected;
  /// The features that it gave its outputs without, and why.
  std::map<Feature, std::string> left_out;
};

FunctionMessage write_call(const Setup& setup, const StoredCall& stored,
                           const Conventions& conventions, const ptxemu::Settings& settings);

FunctionAnswer read_answer(const Problem& problem, const StoredCall& stored,
                           const FunctionMessage& message);

}  // namespace attncheck
