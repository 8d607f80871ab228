// The memory of one case: it prepares each pass's buffers, and checks what comes back.
#pragma once

#include <map>

#include "cases/stored_call.hpp"
#include "gate/subjects/cuda/placed_tensor.hpp"
#include "gate/subjects/subject.hpp"

namespace attncheck {

class CallMemory {
 public:
  /// Only with a poison of NaN are unwritten elements told from wrong ones.
  CallMemory(const Setup& setup, const Inputs& inputs, const SubjectInfo& subject,
             ptxemu::Poison poison);

  /// Adds the tensors that are new in this pass, and returns all that it gets.
  const protocol::Buffers& prepare(Pass pass);

  /// Takes the pass's outputs, and reports elements left unwritten and memory that was not the
  /// subject's to change. The outputs stay, as inputs of the next pass.
  void collect(Pass pass, protocol::Buffers returned, KernelResult& result);

 private:
  const PlacedTensor& place(Operand operand, const Shape& shape);
  void add_input(Operand operand, const Tensor& values);
  void add_output(Operand output);
  void collect_output(Operand output, const protocol::Buffer& returned, KernelResult& result) const;
  void check_contained(Operand operand, const protocol::Buffer& returned,
                       KernelResult& result) const;
  void check_unchanged(Operand operand, const protocol::Buffer& returned,
                       KernelResult& result) const;

  const Setup& setup_;
  StoredCall stored_;
  const SubjectInfo& subject_;
  ptxemu::Poison poison_;
  protocol::Buffers buffers_;
  std::map<Operand, PlacedTensor> tensors_;  // those of the buffers that have guard zones
};

}  // namespace attncheck
