#include "oracle/call_tensors.hpp"

namespace attncheck {

Inputs operands_in(const Problem& problem) {
  Inputs tensors;
  // Slopes that all sequences share are repeated for each.
  const auto add = [&](Operand operand, const auto& values) {
    if (values.empty()) return;
    tensors[operand] = Tensor(shape_of(problem, operand));
    std::size_t n = 0;
    for (double& x : tensors[operand].values()) x = double(values[n++ % values.size()]);
  };
  add(Operand::alibi_slopes, problem.alibi_slopes);
  add(Operand::cu_seqlens_q, problem.cu_seqlens_q);
  add(Operand::cu_seqlens_k, problem.cu_seqlens_k);
  return tensors;
}

}  // namespace attncheck
