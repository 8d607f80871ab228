#include "oracle/fast.hpp"

#include <optional>

#include "oracle/block_order.hpp"
#include "oracle/key_gradient.hpp"
#include "oracle/score_gradient.hpp"
#include "oracle/variance.hpp"
#include "support/parallel.hpp"

namespace attncheck {
namespace {

// Few enough for the block that follows to start soon.
constexpr Index kKeysAtOnce = 512;

/// Enough rows for the products to run near their peak rate. A thread holds about ten matrices
/// of them by all keys, so with very many keys they are fewer.
Index block_rows(const Problem& problem) {
  if (problem.keys <= 8192) return 128;
  return problem.keys <= 16384 ? 64 : 24;
}

/// What a block adds to the gradients that other blocks add to as well.
struct Shares {
  KeyShare dk;
  KeyShare dv;
  ScoreShare dbias;
  ScoreShare dsinks;
};

class Sweep {
 public:
  /// With no profile, only the values are computed.
  Sweep(const Problem& problem, const Inputs& inputs, std::optional<Profile> profile,
        Deviations deviations, Intermediates<double>* steps)
      : problem_(problem), inputs_(inputs), steps_(steps) {
    if (deviations == Deviations::compute) squares_.emplace(inputs);
    result_.values = zero_outputs<double>(problem, inputs.backward());
    if (profile) {
      result_.bounds = result_.values;
      context_.emplace(problem, inputs, *profile);
    }
    if (profile && inputs.backward()) {
      result_.delta = {result_.values[Operand::dq], result_.values[Operand::lse],
                       result_.values[Operand::lse]};
    }
    if (squares_) result_.deviations = result_.values;
    if (inputs.backward()) {
      dk_.emplace(problem, Operand::dk, profile, result_);
      dv_.emplace(problem, Operand::dv, profile, result_);
    }
  }

  Reference run() && {
    keep_products_serial();
    const Index step = block_rows(problem_);
    const Index per_head = ceil_div(problem_.queries, step);
    const Index count = problem_.batch * problem_.heads * per_head;
    BlockOrder turns(count);
    parallel_for(count, [&](Index n) {
      const Index head = n / per_head;
      const Index batch = head / problem_.heads;
      const Index first = n % per_head * step;
      const Range rows{first, std::min(first + step, problem_.queries)};
      const Block block{problem_, inputs_,
                        batch,    head % problem_.heads,
                        rows,     problem_.keys_spanned(batch, rows)};
      try {
        if (const std::optional<Shares> shares = compute(block)) {
          accumulate(block, *shares, turns, n);
        }
      } catch (...) {  // out of memory, say: the blocks after it must not wait for ever
        turns.pass(n, BlockOrder::kEnd);
        throw;
      }
    });
    for (const Operand output : kOutputs) {
      if (context_ && is_score_gradient(output) && result_.values[output]) {
        finish_score_gradient(problem_, context_->rounding.profile, output, result_);
      }
      for (double& variance : result_.deviations[output].values()) variance = std::sqrt(variance);
    }
    return std::move(result_);
  }

 private:
  static void put(const Block& block, const Eigen::Ref<const Matrix>& rows, Tensor& to) {
    rows_of(to, block.batch, block.head, block.rows) = rows;
  }

  static void put_scores(const Block& block, const Matrix& scores, Tensor& to) {
    rows_of(to, block.batch, block.head, block.rows)
        .middleCols(block.keys.begin, block.keys.size()) = scores;
  }

  /// Writes what belongs to the block's rows alone, and returns what other blocks add to as well.
  std::optional<Shares> compute(const Block& block) {
    const bool has_dbias = bool(result_.values[Operand::dbias]);
    const Keep keep = context_ || steps_ || has_dbias ? Keep::steps : Keep::values;
    Forward f = forward(block, keep);
    put(block, f.o, result_.values[Operand::o]);
    put(block, f.lse, result_.values[Operand::lse]);
    if (steps_) put_scores(block, f.p, steps_->p);

    ForwardBounds forward_bounds;
    if (context_) {
      forward_bounds = bound_forward(block, *context_, f);
      put(block, forward_bounds.o, result_.bounds[Operand::o]);
      put(block, forward_bounds.lse, result_.bounds[Operand::lse]);
    }
    ForwardVariances forward_variance;
    if (squares_) {
      forward_variance = forward_variances(block, context_->rounding, *squares_, f, forward_bounds);
      put(block, forward_variance.o, result_.deviations[Operand::o]);
      put(block, forward_variance.lse, result_.deviations[Operand::lse]);
    }
    if (!inputs_.backward()) return std::nullopt;

    const MatrixView d_o = block.of_queries(inputs_[Operand::d_o]);
    Backward g = backward(block, f, d_o, keep);
    put(block, g.dq, result_.values[Operand::dq]);
    if (steps_) {
      put(block, g.delta, steps_->delta);
      put_scores(block, f.p.cwiseProduct(g.c), steps_->ds);
    }
    BackwardBounds backward_bounds;
    if (context_) {
      backward_bounds = bound_backward(block, *context_, f, forward_bounds, d_o, g);
      put(block, backward_bounds.dq, result_.bounds[Operand::dq]);
      put(block, backward_bounds.dq_per_delta, result_.delta.dq_per_delta);
      put(block, backward_bounds.delta_from_any_o, result_.delta.from_any_o);
      put(block, backward_bounds.delta_from_wide_o, result_.delta.from_wide_o);
    }
    BackwardVariances backward_variance;
    if (squares_) {
      backward_variance =
          backward_variances(block, context_->rounding, *squares_, f, forward_variance, d_o, g,
                             backward_bounds.dq_per_delta);
      put(block, backward_variance.dq, result_.deviations[Operand::dq]);
    }
    Matrix dbias;
    if (has_dbias) block.mask(dbias = f.p.cwiseProduct(g.c));
    Matrix dsinks;
    if (result_.values[Operand::dsinks]) dsinks = -f.sink.cwiseProduct(g.delta);
    f.drop(f.p);
    return Shares{
        {{std::move(g.ds), problem_.scale * block.of_queries(inputs_[Operand::q])},
         std::move(backward_bounds.dk),
         std::move(backward_variance.dk)},
        {{std::move(f.p), d_o}, std::move(backward_bounds.dv), std::move(backward_variance.dv)},
        {std::move(dbias), std::move(backward_bounds.dbias), std::move(backward_variance.dbias)},
        {std::move(dsinks), std::move(backward_bounds.dsinks),
         std::move(backward_variance.dsinks)}};
  }

  void accumulate(const Block& block, const Shares& shares, BlockOrder& turns, Index n) {
    const bool follows = block.rows.begin > 0;
    // Grouped heads take turns with one set of sums.
    if (!follows && n > 0 && problem_.group() > 1) turns.wait(n, BlockOrder::kEnd);
    for (Index key = block.keys.begin; key < block.keys.end; key += kKeysAtOnce) {
      const Range keys{key, std::min(key + kKeysAtOnce, block.keys.end)};
      if (follows) turns.wait(n, keys.end);
      dk_->add(block, shares.dk, keys);
      dv_->add(block, shares.dv, keys);
      turns.pass(n, keys.end);
    }
    if (follows) turns.wait(n, BlockOrder::kEnd);
    if (block.rows.end == problem_.queries) {
      dk_->finish_head(block);
      dv_->finish_head(block);
    }
    if (result_.values[Operand::dbias] || result_.values[Operand::dsinks]) {
      if (n > 0) turns.wait(n, BlockOrder::kEnd);  // any two blocks may add to one element
      add_score_share(block, Operand::dbias, shares.dbias, result_);
      add_score_share(block, Operand::dsinks, shares.dsinks, result_);
    }
    turns.pass(n, BlockOrder::kEnd);
  }

  const Problem& problem_;
  const Inputs& inputs_;
  Intermediates<double>* steps_;
  std::optional<Squares> squares_;       // present when variances are wanted
  std::optional<BoundContext> context_;  // present when bounds are wanted
  Reference result_;                     // until the end, its deviations are variances
  std::optional<KeyGradient> dk_;
  std::optional<KeyGradient> dv_;
};

}  // namespace

Outputs fast_attention(const Problem& problem, const Inputs& inputs, Intermediates<double>* steps) {
  return Sweep(problem, inputs, std::nullopt, Deviations::skip, steps).run().values;
}

Reference bounded_attention(const Problem& problem, const Inputs& inputs, Profile profile,
                            Deviations deviations) {
  return Sweep(problem, inputs, profile, deviations, nullptr).run();
}

}  // namespace attncheck
