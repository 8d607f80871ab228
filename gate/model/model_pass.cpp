#include "gate/model/model_pass.hpp"

#include <bit>
#include <numbers>

#include "support/parallel.hpp"

namespace attncheck::model {
namespace {

Fault fault_in(const Model& model, const Problem& problem) {
  if (model.fault == Fault::none) return Fault::none;
  const bool is_conditional = info_of(model.fault).applies != nullptr || needs_splits(model.fault);
  const bool is_idle = is_conditional && !can_affect(model.fault, problem, model.method.splits);
  return is_idle ? Fault::none : model.fault;
}

}  // namespace

ModelPass::ModelPass(const Model& model, const Problem& asked, const Inputs& given, Pass pass,
                     const std::optional<Focus>& focus)
    : fault_(fault_in(model, asked)),
      misread_(misread(fault_, model.method, asked, given, pass)),
      model(model),
      method(model.method),
      problem(misread_ ? misread_->problem : asked),
      inputs(misread_ ? misread_->inputs : given),
      pass(pass),
      focus(focus) {
  method.fp8_sums = is_fp8(asked.dtype);
  if (is(Fault::p_saturates)) {
    method.lag = method.base_2 ? 4 : 4 * std::numbers::ln2_v<float>;
    method.weight_gain = 256;
  }
}

Index ModelPass::kv_head(Index head) const {
  if (is(Fault::group_rounded_up)) {
    return head / Index(std::bit_ceil(std::uint64_t(problem.group())));
  }
  return is(Fault::kv_head_modulo) ? head % problem.kv_heads : head / problem.group();
}

// A kernel with the wrong layout writes a row from somewhere else.
bool ModelPass::has_focus() const {
  return focus && !is_score_gradient(focus->output) && !is(Fault::read_as_bhsd) &&
         !is(Fault::read_as_bshd);
}

void ModelPass::for_each_kv_head(const std::function<void(Index, Index)>& visit) const {
  if (has_focus()) {
    const Position& at = focus->at;
    visit(at.batch, is_key_side(focus->output) ? at.head : kv_head(at.head));
    return;
  }
  const auto visit_one = [&](Index n) { visit(n / problem.kv_heads, n % problem.kv_heads); };
  if (pass == Pass::backward && (problem.bias_gradient || problem.sink_gradient)) {
    // Any two heads may add to one element of those.
    for (Index n = 0; n < problem.batch * problem.kv_heads; ++n) visit_one(n);
  } else {
    parallel_for(problem.batch * problem.kv_heads, visit_one);
  }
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
  const std::vector<Index>& q = problem.cu_seqlens_q;
  const std::vector<Index>& k = problem.cu_seqlens_k;
  std::vector<Sequence> all;
  if (!problem.packed()) all.push_back({batch, {0, problem.queries}, {0, problem.keys}});
  for (Index s = 0; s + 1 < std::ssize(q); ++s) {
    all.push_back({s, {q[s], q[s + 1]}, {k[s], k[s + 1]}});
  }
  for (auto& [s, queries, keys, unused] : all) {
    // The spare rows of a sample are computed too, and nothing reads them.
    if (!problem.seqused_q.empty() && !problem.sampled()) {
      queries.end = queries.begin + problem.seqused_q[s];
    }
    if (!problem.seqused_k.empty()) keys.end = keys.begin + problem.seqused_k[s];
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
  narrow(problem.output_type(), tile,
         is(Fault::truncated_outputs) ? Direction::toward_zero : Direction::nearest);
}

}  // namespace attncheck::model
