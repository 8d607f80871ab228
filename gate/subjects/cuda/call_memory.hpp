// The memory of one case: it prepares each pass's buffers, and checks what comes back.
#pragma once

#include <map>

#include "gate/subjects/cuda/placed_tensor.hpp"
#include "gate/subjects/subject.hpp"

namespace attncheck {

class CallMemory {
 public:
  /// Only with a poison of NaN are unwritten elements told from wrong ones.
  CallMemory(const Setup& setup, const Inputs& inputs, const SubjectInfo& subject,
             ptxemu::Poison poison);

  /// Adds the pass's tensors, and gives their strides to the call.
  const protocol::Buffers& prepare(bool backward, attncheck_call& call);

  /// Takes the pass's outputs, and reports elements left unwritten and memory that was not the
  /// subject's to change. The outputs stay, as inputs of the next pass.
  void collect(protocol::Buffers returned, KernelResult& result);

 private:
  using Id = protocol::BufferId;

  protocol::Buffer& buffer(Id id) { return buffers_.at(static_cast<std::size_t>(id)); }
  const PlacedTensor& place(Role role, const Shape& shape);
  void add_input(Role role, const Tensor& values, Index used_rows);
  void add_output(Output output);
  void collect_output(Output output, const protocol::Buffer& returned, KernelResult& result);
  void check_unchanged(Id id, const protocol::Buffer& returned, KernelResult& result);

  const Setup& setup_;
  const Inputs& inputs_;
  const SubjectInfo& subject_;
  ptxemu::Poison poison_;
  protocol::Buffers buffers_;
  std::map<Id, PlacedTensor> tensors_;
  std::map<Id, Output> outputs_;  // of the current pass
};

}  // namespace attncheck
