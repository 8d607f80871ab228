// The fast tier's unit of work: some query rows of one head against all the keys that they see.
// Private to the oracle, since it brings in Eigen.
#pragma once

#include "oracle/call_tensors.hpp"
#include "oracle/products.hpp"

namespace attncheck {

/// A range of rows of one head, without a copy.
inline MatrixView rows_of(const Tensor& tensor, Index b, Index h, const Range& rows) {
  return {tensor.values().data() + tensor.offset(b, h, rows.begin), rows.size(),
          tensor.shape().columns};
}

inline Eigen::Map<Matrix> rows_of(Tensor& tensor, Index b, Index h, const Range& rows) {
  return {tensor.values().data() + tensor.offset(b, h, rows.begin), rows.size(),
          tensor.shape().columns};
}

/// What a block adds to the rows of its keys: weights' operand. It is multiplied out a few keys at
/// a time, straight into the sum.
struct KeyProduct {
  Matrix weights;  // a row for each of the block's queries; empty if there is nothing to add
  Matrix operand;
  std::vector<bool> infinite;  // empty, or the keys whose rows become infinite

  /// Adds the share of these columns of the weights to `to`, which has a row for each of them.
  void add(const Range& columns, Eigen::Ref<Matrix> to) const;
};

struct Block {
  const Problem& problem;
  const Inputs& inputs;
  Index batch;
  Index head;
  Range rows;
  Range keys;

  [[nodiscard]] MatrixView of_queries(const Tensor& t) const {
    return rows_of(t, batch, head, rows);
  }
  [[nodiscard]] MatrixView of_keys(const Tensor& t) const {
    return rows_of(t, batch, problem.kv_head(head), keys);
  }

  [[nodiscard]] Position query(Index r) const { return {batch, head, rows.begin + r}; }

  /// A zero for each of the block's query-key pairs.
  [[nodiscard]] Matrix zeros() const { return Matrix::Zero(rows.size(), keys.size()); }

  /// A matrix of the same size whose elements are not set. Clearing a row just before its use saves
  /// a trip to memory.
  [[nodiscard]] Matrix unset() const { return {rows.size(), keys.size()}; }

  /// Zeroes what is not visible.
  void mask(Matrix& matrix) const;

  /// The columns that the block's row r sees.
  [[nodiscard]] Range columns(Index r) const {
    const Range seen = problem.visible_keys(query(r));
    return seen.empty() ? Range{} : Range{seen.begin - keys.begin, seen.end - keys.begin};
  }

  /// The visible part of row r, as an array. Working on this alone is how masks are applied, so
  /// that nothing hidden, not even NaN, reaches a result.
  template <class M>
  [[nodiscard]] auto visible(M& matrix, Index r) const {
    const Range seen = columns(r);
    return matrix.row(r).segment(seen.begin, seen.size()).array();
  }

  /// The visible part of row r, to be read, in a type that a function can name.
  [[nodiscard]] RowView view(const Matrix& matrix, Index r) const {
    const Range seen = columns(r);
    return {matrix.row(r).data() + seen.begin, seen.size()};
  }
};

struct Forward {
  Matrix s;    // scores; -inf where the bias hides a key, and meaningless outside columns()
  Matrix t;    // tanh(scaled product / softcap); only with a softcap
  Matrix p;    // zero where masked
  Vector max;  // of each row's scores and its sink; -inf if it has neither
  Vector sum;  // of exp(s - max), with the sink
  Vector lse;
  Vector sink;  // the sink's weight
  std::vector<bool> sees_keys;
  Matrix dropout;  // 0 or 1 / (1 - p); only with dropout
  Matrix o;

  /// Multiplies each element by its factor of dropout, or by the square of that.
  void drop(Matrix& matrix) const {
    if (dropout.size() > 0) matrix.array() *= dropout.array();
  }
  void drop_squared(Matrix& matrix) const {
    if (dropout.size() > 0) matrix.array() *= dropout.array().square();
  }
};

struct Backward {
  Vector delta;
  Matrix c;   // dP - delta, with dropout in dP; meaningless where masked
  Matrix ds;  // with respect to the scaled product, so through the softcap; zero where masked
  Matrix dq;
};

/// Which steps a pass keeps. With `values` alone, P is computed in the place of s and dS in that of
/// c, which are left empty.
enum class Keep : std::uint8_t { values, steps };

Forward forward(const Block& block, Keep keep);

Backward backward(const Block& block, const Forward& f, const MatrixView& d_o, Keep keep);

}  // namespace attncheck
