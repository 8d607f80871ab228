// One query head of one sequence, as the model sees it: its operands, its mask and its scores.
// Rows and keys count from the start of the sequence. Private to the model.
#pragma once

#include "gate/model/model_pass.hpp"

namespace attncheck::model {

struct Scores {
  Tile s;      // in the head's unit; -inf where masked
  Tile slope;  // of the softcap; empty without one
};

class Head {
 public:
  Head(const ModelPass& call, Index batch, Index head, const Sequence& sequence);

  const ModelPass& call;
  const Method& method;
  DType type;
  Position origin;  // of its first query
  Index queries;
  Index keys;  // the padding that a fault lets in is counted
  float scale;
  float unit;  // what a natural exponent is multiplied by: log2(e) in base 2
  Tile q;
  Tile k;
  Tile v;
  float sink;       // in the head's unit; -inf for none
  float v_descale;  // which V has been multiplied by

  [[nodiscard]] bool is(Fault fault) const { return call.is(fault); }

  /// The tiles of queries that are computed.
  [[nodiscard]] std::vector<Range> row_tiles() const;

  /// The keys of each split.
  [[nodiscard]] std::vector<Range> parts() const;

  /// The tiles of a part, in the order in which they are visited.
  [[nodiscard]] std::vector<Range> key_tiles(const Range& part) const;

  /// Whether any of these queries sees any of these keys. Other tiles are skipped.
  [[nodiscard]] bool meets(const Range& rows, const Range& tile) const;

  [[nodiscard]] Scores scores(const Range& rows, const Range& tile) const;

  /// What a key that a query does not see is scored.
  [[nodiscard]] float masked_score() const;

  /// The rows of V that these queries' weights are multiplied by.
  [[nodiscard]] Tile values(const Range& rows, const Range& tile) const;

  /// The exponential and the logarithm in the head's base, which is e or 2.
  [[nodiscard]] float exp(float x) const { return unit == 1 ? std::exp(x) : std::exp2(x); }
  [[nodiscard]] float log(float x) const { return unit == 1 ? std::log(x) : std::log2(x); }

  /// Turns a row of scores into exp(score - top).
  void to_weights(std::span<float> row, float top) const;

  /// P or dS, as a product gets it.
  [[nodiscard]] Tile as_operand(Tile tile, Fault truncation) const;

  /// 1 for the weights that dropout keeps, and 0 for the others. Empty without dropout.
  [[nodiscard]] Tile kept(const Range& rows, const Range& tile) const;

  /// 1 / (1 - p), which the kept weights are multiplied by.
  [[nodiscard]] float dropout_gain() const;

  /// Where a score lies in the whole problem.
  [[nodiscard]] Position pair(Index row, Index key) const {
    return {origin.batch, origin.head, origin.row + row, first_key_ + key};
  }

 private:
  /// A query's position in its sequence, from which the mask measures. That is its row, unless the
  /// rows are a sample.
  [[nodiscard]] Index position(Index row) const;
  void set_mask();
  void prepare_operands();
  [[nodiscard]] Range visible(Index row) const;
  [[nodiscard]] Tile products(const Range& rows, const Range& tile) const;
  void add_biases(const Range& rows, const Range& tile, Tile& s) const;

  Index real_keys_;
  Index first_key_;
  float alibi_slope_ = 0;
  // Query i sees keys i + lower_ to i + upper_, and its own position is i + shift_.
  Index shift_ = 0;
  Index lower_ = 0;
  Index upper_ = 0;
  // The operands of Q K', and what is left to multiply it by.
  Tile score_q_;
  Tile score_k_transposed_;
  float late_factor_ = 1;
};

}  // namespace attncheck::model
