#include "oracle/sample.hpp"

namespace attncheck {

Problem sample_of(const Problem& whole, const std::vector<Index>& rows) {
  Problem sample = whole;
  sample.queries = std::ssize(rows);
  sample.bias_gradient = sample.sink_gradient = false;
  sample.sample = {whole.queries, rows, whole.cu_seqlens_q};
  for (Index& offset : sample.cu_seqlens_q) {
    offset = std::ranges::lower_bound(rows, offset) - rows.begin();
  }
  return sample;
}

Tensor sample_of(const Tensor& whole, const Problem& sample) {
  Shape shape = whole.shape();
  shape.rows = sample.queries;
  Tensor some(shape);
  for_each_row(shape, [&](Index b, Index h, Index i) {
    std::ranges::copy(whole.row(b, h, sample.sample.rows[i]), some.row(b, h, i).begin());
  });
  return some;
}

Inputs sample_of(Inputs whole, const Problem& sample) {
  for (const Operand operand : kOperands) {
    Tensor& tensor = whole[operand];
    // A single row is one that all queries share.
    if (!is_key_side(operand) && tensor.shape().rows > 1) tensor = sample_of(tensor, sample);
  }
  return whole;
}

}  // namespace attncheck
