#include "gate/model/model_pass.hpp"

#include "support/parallel.hpp"

namespace attncheck::model {

Index ModelPass::kv_head(Index head) const {
  return is(Fault::kv_head_modulo) ? head % problem.kv_heads : head / problem.group();
}

// A kernel with the wrong layout writes a row from somewhere else.
bool ModelPass::has_focus() const {
  return focus && !is(Fault::read_as_bhsd) && !is(Fault::read_as_bshd);
}

void ModelPass::for_each_kv_head(const std::function<void(Index, Index)>& visit) const {
  if (has_focus()) {
    const Position& at = focus->at;
    visit(at.batch, is_key_side(focus->output) ? at.head : kv_head(at.head));
    return;
  }
  parallel_for(problem.batch * problem.kv_heads,
               [&](Index n) { visit(n / problem.kv_heads, n % problem.kv_heads); });
}

std::vector<Index> ModelPass::heads_of(Index kv_head) const {
  if (has_focus() && !is_key_side(focus->output)) return {focus->at.head};
  std::vector<Index> heads;
  for (Index head = 0; head < problem.heads; ++head) {
    if (this->kv_head(head) == kv_head) heads.push_back(head);
  }
  return heads;
}

std::vector<Sequence> ModelPass::sequences(Index batch) const {
  if (!problem.packed()) return {{batch, {0, problem.queries}, {0, problem.keys}}};
  const std::vector<Index>& q = problem.cu_seqlens_q;
  const std::vector<Index>& k = problem.cu_seqlens_k;
  std::vector<Sequence> all;
  all.reserve(problem.sequences());
  for (Index s = 0; s < problem.sequences(); ++s) {
    all.push_back({s, {q[s], q[s + 1]}, {k[s], k[s + 1]}});
  }
  return all;
}

bool ModelPass::needs(const Range& rows, bool of_keys) const {
  if (!has_focus() || is_key_side(focus->output) != of_keys) return true;
  const Index row = focus->at.row;
  return rows.contains(row) || (is(Fault::stale_row) && rows.end == row);
}

Position ModelPass::address(const Tensor& tensor, const Position& at) const {
  const Shape& shape = tensor.shape();
  const bool is_do = &tensor == &inputs[Operand::d_o];
  if (is(Fault::read_as_bhsd) || (is_do && is(Fault::do_read_as_bhsd))) {
    const Index n = at.head * shape.rows + at.row;
    return {at.batch, n % shape.heads, n / shape.heads};
  }
  if (is(Fault::read_as_bshd)) {
    const Index n = at.row * shape.heads + at.head;
    return {at.batch, n / shape.rows, n % shape.rows};
  }
  return at;
}

Tile ModelPass::load(const Tensor& tensor, Position first, Index rows) const {
  Tile tile(rows, tensor.shape().columns);
  for (Index r = 0; r < rows; ++r, ++first.row) {
    const Position at = address(tensor, first);
    std::ranges::transform(tensor.row(at.batch, at.head, at.row), tile.row(r).data(),
                           [](double x) { return static_cast<float>(x); });
  }
  return tile;
}

void ModelPass::store(const Eigen::Ref<const Tile>& tile, Tensor& tensor, Position first) const {
  for (Index r = 0; r < tile.rows(); ++r, ++first.row) {
    const Position at = address(tensor, first);
    std::copy_n(tile.row(r).data(), tile.cols(), tensor.row(at.batch, at.head, at.row).begin());
  }
}

void ModelPass::finish(Tile& tile) const {
  narrow(problem.dtype, tile,
         is(Fault::truncated_outputs) ? Direction::toward_zero : Direction::nearest);
}

}  // namespace attncheck::model
