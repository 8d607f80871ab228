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
  add(Operand::seqused_q, problem.seqused_q);
  add(Operand::seqused_k, problem.seqused_k);
  return tensors;
}

double descale_of(const Problem& problem, const Tensor& descales, Operand operand,
                  const Position& row) {
  if (!descales) return 1;
  const bool of_keys = is_key_side(operand);
  Index sequence = row.batch;
  if (problem.packed()) {
    const std::vector<Index>& offsets = of_keys ? problem.cu_seqlens_k : problem.cu_seqlens_q;
    sequence = std::ranges::upper_bound(offsets, row.row) - offsets.begin() - 1;
    if (sequence == problem.sequences()) return 1;
  }
  return descales[{sequence, of_keys ? row.head : problem.kv_head(row.head)}];
}

void apply_descales(const Problem& problem, const Tensor& descales, Operand operand,
                    Tensor& values) {
  if (!descales) return;
  for_each_row(values.shape(), [&](Index b, Index h, Index i) {
    const double descale = descale_of(problem, descales, operand, {b, h, i});
    for (double& x : values.row(b, h, i)) x *= descale;
  });
}

void remove_descales(const Problem& problem, const Tensor& descales, Operand operand,
                     Tensor& values) {
  if (!descales) return;
  for_each_row(values.shape(), [&](Index b, Index h, Index i) {
    const double descale = descale_of(problem, descales, operand, {b, h, i});
    for (double& x : values.row(b, h, i)) x = descale == 0 ? 0 : x / descale;
  });
}

}  // namespace attncheck
