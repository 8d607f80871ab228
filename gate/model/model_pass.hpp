// Which rows of which tensors a pass of the model reads and writes. Private to the model.
#pragma once

#include <functional>
#include <vector>

#include "gate/model/arithmetic.hpp"
#include "gate/model/model.hpp"

namespace attncheck::model {

/// One pass over one problem.
struct ModelPass {
  const Model& model;
  const Problem& problem;
  const Inputs& inputs;
  Pass pass;
  std::optional<Focus> focus;

  [[nodiscard]] bool is(Fault fault) const { return model.fault == fault; }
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
