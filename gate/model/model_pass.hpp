// Which rows of which tensors a pass of the model reads and writes. Private to the model.
#pragma once

#include <functional>
#include <vector>

#include "gate/model/arithmetic.hpp"
#include "gate/model/misreading.hpp"
#include "gate/model/model.hpp"

namespace attncheck::model {

/// One pass over one problem.
class ModelPass {
  Fault fault_;                     // none if the problem lacks its feature
  std::optional<Reading> misread_;  // if the fault is one of addressing

 public:
  ModelPass(const Model& model, const Problem& asked, const Inputs& given, Pass pass,
            const std::optional<Focus>& focus);

  const Model& model;
  Method method;
  const Problem& problem;  // as the kernel takes it to be
  const Inputs& inputs;    // likewise
  Pass pass;
  std::optional<Focus> focus;

  [[nodiscard]] bool is(Fault fault) const { return fault_ == fault; }

  /// What is written where the fault leaves a value that nobody could predict.
  [[nodiscard]] float unknown(float stand_in) const { return model.marks_unknown ? NAN : stand_in; }

  [[nodiscard]] Index kv_head(Index head) const;

  /// Calls visit(batch entry, KV head) for each that the focus needs, in parallel.
  void for_each_kv_head(const std::function<void(Index, Index)>& visit) const;

  /// The query heads that read a KV head, and that the focus needs.
  [[nodiscard]] std::vector<Index> heads_of(Index kv_head) const;

  [[nodiscard]] std::vector<Sequence> sequences(Index batch) const;

  /// Whether the focus needs these rows of the whole tensor, of queries or of keys.
  [[nodiscard]] bool needs(const Range& rows, bool of_keys) const;

  /// Rows of one head, from the one at `first`.
  [[nodiscard]] Tile load(const Tensor& tensor, Position first, Index rows) const;
  void store(const Eigen::Ref<const Tile>& tile, Tensor& tensor, Position first) const;

  /// The last rounding of an output.
  void finish(Tile& tile) const;

 private:
  [[nodiscard]] Position address(const Tensor& tensor, const Position& at) const;
  [[nodiscard]] bool has_focus() const;
};

}  // namespace attncheck::model
