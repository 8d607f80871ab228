#include "oracle/fast.hpp"

#include <exception>
#include <optional>

#include "oracle/bounds.hpp"
#include "oracle/rounding.hpp"

namespace attncheck {
namespace {

// Enough rows for Eigen's products to run near their peak rate.
constexpr Index kBlockRows = 128;

/// dK or dV of the query head in progress. FlashAttention-2 rounds each query head's share before
/// it sums a group, so the bound is finished a head at a time.
class KeyGradient {
 public:
  KeyGradient(const Problem& problem, Output which)
      : which_(which),
        value_(Matrix::Zero(problem.keys, shape_of(problem, which).columns)),
        bound_(value_) {}

  void add(const Range& keys, const Matrix& value, const Matrix* bound) {
    value_.middleRows(keys.begin, keys.size()) += value;
    if (bound) bound_.middleRows(keys.begin, keys.size()) += *bound;
  }

  void finish_head(const Block& block, Reference& result, bool bounded) {
    const Problem& problem = block.problem;
    const Index head = problem.kv_head(block.head);
    auto total = rows_of(result.values[which_], block.batch, head, {0, problem.keys});
    total += value_;
    if (bounded) {
      auto total_bound = rows_of(result.bounds[which_], block.batch, head, {0, problem.keys});
      add_final_rounding(problem.dtype, value_, bound_);
      total_bound += bound_;
      if (problem.group() > 1) {
        total_bound += sum_error(problem.group()) * (value_.cwiseAbs() + bound_);
        const bool last = (block.head + 1) % problem.group() == 0;
        if (last) add_final_rounding(problem.dtype, total, total_bound);
      }
    }
    value_.setZero();
    bound_.setZero();
  }

 private:
  Output which_;
  Matrix value_;
  Matrix bound_;
};

/// What a block adds to dK and dV.
struct KeyShares {
  Matrix dk;
  Matrix dv;
  BackwardBounds bounds;
};

class Sweep {
 public:
  Sweep(const Problem& problem, const Inputs& inputs, bool bounded, Intermediates<double>* steps)
      : problem_(problem),
        inputs_(inputs),
        steps_(steps),
        dk_(problem, Output::dk),
        dv_(problem, Output::dv) {
    result_.values = zero_outputs<double>(problem, inputs.d_o.has_value());
    if (bounded) {
      result_.bounds = result_.values;
      magnitudes_.emplace(inputs);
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
    if (magnitudes_) {
      fb = bound_forward(block, *magnitudes_, f);
      put(block, fb.o, result_.bounds.o);
      put(block, fb.lse, result_.bounds.lse);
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
    if (magnitudes_) {
      gb = bound_backward(block, *magnitudes_, f, fb, d_o, g);
      put(block, gb.dq, result_.bounds.dq);
    }
    return KeyShares{std::move(g.dk), std::move(g.dv), std::move(gb)};
  }

  void accumulate(const Block& block, const KeyShares& shares) {
    const bool bounded = magnitudes_.has_value();
    dk_.add(block.keys, shares.dk, bounded ? &shares.bounds.dk : nullptr);
    dv_.add(block.keys, shares.dv, bounded ? &shares.bounds.dv : nullptr);
    if (block.rows.end == problem_.queries) {
      dk_.finish_head(block, result_, bounded);
      dv_.finish_head(block, result_, bounded);
    }
  }

  const Problem& problem_;
  const Inputs& inputs_;
  Intermediates<double>* steps_;
  std::optional<Magnitudes> magnitudes_;  // present when bounds are wanted
  KeyGradient dk_;
  KeyGradient dv_;
  Reference result_;
};

}  // namespace

Outputs fast_attention(const Problem& problem, const Inputs& inputs, Intermediates<double>* steps) {
  return Sweep(problem, inputs, false, steps).run().values;
}

Reference bounded_attention(const Problem& problem, const Inputs& inputs) {
  return Sweep(problem, inputs, true, nullptr).run();
}

}  // namespace attncheck
