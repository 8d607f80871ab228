#include "oracle/fast.hpp"

#include <exception>
#include <optional>

#include "oracle/key_gradient.hpp"
#include "oracle/variance.hpp"

namespace attncheck {
namespace {

// Enough rows for Eigen's products to run near their peak rate.
constexpr Index kBlockRows = 128;

/// What a block adds to dK and dV.
struct KeyShares {
  KeyShare dk;
  KeyShare dv;
};

class Sweep {
 public:
  /// With no profile, only the values are computed.
  Sweep(const Problem& problem, const Inputs& inputs, std::optional<Profile> profile,
        Deviations deviations, Intermediates<double>* steps)
      : problem_(problem),
        inputs_(inputs),
        steps_(steps),
        with_variances_(deviations == Deviations::compute) {
    result_.values = zero_outputs<double>(problem, inputs.d_o.has_value());
    if (profile) {
      result_.bounds = result_.values;
      context_.emplace(problem, inputs, *profile);
    }
    if (profile && inputs.d_o) {
      result_.delta = {result_.values.dq, result_.values.lse, result_.values.lse};
    }
    if (with_variances_) result_.deviations = result_.values;
    if (inputs.d_o) {
      dk_.emplace(problem, Output::dk, profile, result_);
      dv_.emplace(problem, Output::dv, profile, result_);
    }
  }

  Reference run() && {
    const Index per_head = (problem_.queries + kBlockRows - 1) / kBlockRows;
    const Index count = problem_.batch * problem_.heads * per_head;
    std::exception_ptr error;  // out of memory, say: it must not leave a parallel region

#pragma omp parallel for ordered schedule(static, 1)
    for (Index n = 0; n < count; ++n) {
      const Index head = n / per_head;
      const Index first = n % per_head * kBlockRows;
      const Range rows{first, std::min(first + kBlockRows, problem_.queries)};
      const Block block{problem_,
                        inputs_,
                        head / problem_.heads,
                        head % problem_.heads,
                        rows,
                        problem_.visible_keys(rows)};
      std::optional<KeyShares> shares;
      try {
        shares = compute(block);
      } catch (...) {
#pragma omp critical
        error = std::current_exception();
      }
      // A fixed order of addition makes the result the same on any number of threads.
#pragma omp ordered
      if (shares) accumulate(block, *shares);
    }
    if (error) std::rethrow_exception(error);
    for (const Output output : kOutputs) {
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
  std::optional<KeyShares> compute(const Block& block) {
    const Forward f = forward(block);
    put(block, f.o, result_.values.o);
    put(block, f.lse, result_.values.lse);
    if (steps_) put_scores(block, f.p, steps_->p);

    ForwardBounds fb;
    if (context_) {
      fb = bound_forward(block, *context_, f);
      put(block, fb.o, result_.bounds.o);
      put(block, fb.lse, result_.bounds.lse);
    }
    ForwardVariances fv;
    if (with_variances_) {
      fv = forward_variances(block, context_->type, f);
      put(block, fv.o, result_.deviations.o);
      put(block, fv.lse, result_.deviations.lse);
    }
    if (!inputs_.d_o) return std::nullopt;

    const MatrixView d_o = block.of_queries(*inputs_.d_o);
    Backward g = backward(block, f, d_o);
    put(block, g.dq, result_.values.dq);
    if (steps_) {
      put(block, g.delta, steps_->delta);
      put_scores(block, f.p.cwiseProduct(g.c), steps_->ds);
    }
    BackwardBounds gb;
    if (context_) {
      gb = bound_backward(block, *context_, f, fb, d_o, g);
      put(block, gb.dq, result_.bounds.dq);
      put(block, gb.reach, result_.delta.reach);
      put(block, gb.delta_from_any_o, result_.delta.from_any_o);
      put(block, gb.delta_from_wide_o, result_.delta.from_wide_o);
    }
    BackwardVariances gv;
    if (with_variances_) {
      gv = backward_variances(block, context_->type, f, fv, d_o, g, gb.reach);
      put(block, gv.dq, result_.deviations.dq);
    }
    return KeyShares{{std::move(g.dk), std::move(gb.dk), std::move(gv.dk)},
                     {std::move(g.dv), std::move(gb.dv), std::move(gv.dv)}};
  }

  void accumulate(const Block& block, const KeyShares& shares) {
    dk_->add(block, shares.dk);
    dv_->add(block, shares.dv);
  }

  const Problem& problem_;
  const Inputs& inputs_;
  Intermediates<double>* steps_;
  bool with_variances_;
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
