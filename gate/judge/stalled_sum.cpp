#include "gate/judge/stalled_sum.hpp"

#include <fmt/format.h>

#include "gate/model/model.hpp"

namespace attncheck {
namespace {

// Over k equal terms the accumulator loses at most k / 2^14 of their sum, which here is a quarter.
constexpr Index kSafeKeys = 4096;
constexpr double kLeastKept = 0.75;

// Tiles and splits of other sizes stall at other points, and so keep up to this many times as much
// as the model, or as little.
constexpr double kAlike = 2.5;

/// The factor that brings the true values nearest to these.
double share_kept(const Truth& truth, const Tensor& got) {
  double with_truth = 0;
  double squares = 0;
  truth.for_each_used_row([&](Position at) {
    for (at.column = 0; at.column < truth.values.shape().columns; ++at.column) {
      with_truth += got[at] * truth.values[at];
      squares += truth.values[at] * truth.values[at];
    }
  });
  return with_truth / squares;
}

}  // namespace

std::optional<Finding> find_stalled_sum(const Truth& truth, const Inputs& inputs,
                                        const Tensor& got) {
  const Problem& problem = truth.problem;
  if (truth.output != Operand::o || !is_fp8(problem.dtype) || problem.keys <= kSafeKeys) {
    return std::nullopt;
  }
  const double kept = share_kept(truth, got);
  if (!(kept < kLeastKept)) return std::nullopt;
  const double modelled =
      share_kept(truth, Model{kNarrowAccumulator}.run(problem, inputs)[Operand::o]);
  const bool is_explained =
      modelled < kLeastKept && kept < kAlike * modelled && modelled < kAlike * kept;
  if (!is_explained) return std::nullopt;
  return Finding{
      Check::models, std::string(symbol_of(Operand::o)), std::ssize(got.values()),
      fmt::format("only {:.3g} of its true size, and {:.3g} in a model whose O never leaves the "
                  "narrow accumulator of the FP8 tensor cores. That stops taking terms 2^14 times "
                  "smaller than itself: add the product of each tile to a float32 sum",
                  kept, modelled)};
}

}  // namespace attncheck
