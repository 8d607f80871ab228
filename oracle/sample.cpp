#include "oracle/sample.hpp"

namespace attncheck {

Problem sample_of(const Problem& whole, const std::vector<Index>& rows) {
  Problem sample = whole;
  sample.queries = std::ssize(rows);
  sample.sample = {whole.queries, rows, {}};
  for (const Index row : rows) sample.sample.diagonals.push_back(whole.diagonal(row));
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
  whole.q = sample_of(whole.q, sample);
  if (whole.d_o) whole.d_o = sample_of(*whole.d_o, sample);
  if (whole.bias && whole.bias->shape().rows > 1) whole.bias = sample_of(*whole.bias, sample);
  return whole;
}

}  // namespace attncheck
