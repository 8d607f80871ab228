#include "gate/judge/roundings.hpp"

#include "results/failure_groups.hpp"

namespace attncheck {
namespace {

// The share of the error that may be left when the model's is taken away. Two unrelated errors of
// one size leave 1.41.
constexpr double kUnexplained = 0.75;
constexpr double kPlainlyExplained = 0.4;

// How many times the model's the error may be: at least, at most, and in its largest element. A
// kernel with larger tiles rounds less often than the model does.
constexpr double kLeastSize = 0.25;
constexpr double kMostSize = 1.6;
constexpr double kMostPeak = 2.5;

// How much more than the model's the error may correlate with the true values, as a fault's does.
constexpr double kMostLean = 0.4;

/// Sums over a tensor, in units of each element's bound.
struct Errors {
  struct Side {
    double squares = 0;
    double peak = 0;
    double with_truth = 0;

    void add(double error, double truth) {
      squares += error * error;
      peak = std::max(peak, std::abs(error));
      with_truth += error * truth;
    }
  };

  Side kernel;
  Side model;
  double apart = 0;  // the squares of their difference
  double truth = 0;  // its squares

  [[nodiscard]] double unexplained() const { return std::sqrt(apart / kernel.squares); }

  /// How far the sizes are from equal, as a logarithm; NaN if they are unlike.
  [[nodiscard]] double misfit() const {
    const auto lean = [&](const Side& s) {
      return std::abs(s.with_truth) / std::sqrt(s.squares * truth);
    };
    const double size = std::sqrt(kernel.squares / model.squares);
    const bool is_alike = kLeastSize <= size && size <= kMostSize &&
                          kernel.peak <= kMostPeak * model.peak &&
                          !(lean(kernel) > lean(model) + kMostLean);
    return is_alike ? std::abs(std::log(size)) : NAN;
  }
};

Errors compare(const Truth& truth, const Tensor& kernel, const Tensor& model) {
  Errors sums;
  truth.for_each_used_row([&](Position at) {
    for (at.column = 0; at.column < truth.values.shape().columns; ++at.column) {
      const double bound = truth.bounds[at];
      const double value = truth.values[at];
      if (!(bound > 0) || std::isinf(bound) || !std::isfinite(value)) continue;
      sums.kernel.add((kernel[at] - value) / bound, value / bound);
      sums.model.add((model[at] - value) / bound, value / bound);
      sums.apart += std::pow((kernel[at] - model[at]) / bound, 2);
      sums.truth += std::pow(value / bound, 2);
    }
  });
  return sums;
}

/// Runs a model, and gives the worst of `measure` over the wrong tensors. Once the forward pass is
/// wrong, the gradients follow from that.
double worst_of(const Method& method, const Judge& judge, const Outputs& observed,
                const CaseResult& result, double (Errors::*measure)() const) {
  const bool forward = is_forward_wrong(result);
  const Problem& problem = judge.problem();
  const Model model = Model{method}.with_splits(result.splits > 0 ? result.splits : problem.splits);
  Outputs predicted = zero_outputs<double>(problem, !forward);
  model.forward(problem, judge.inputs(), predicted);
  if (!forward) model.backward(problem, judge.inputs(), predicted);
  to_convention(problem, judge.conventions(), predicted[Operand::lse]);

  double worst = 0;
  for (const Operand output : kOutputs) {
    if (!result.is_suspect(output) || is_gradient(output) == forward) continue;
    const double x = (compare(judge.truth(output), observed[output], predicted[output]).*measure)();
    worst = std::isnan(x) ? HUGE_VAL : std::max(worst, x);
  }
  return worst;
}

bool can_happen(const Method& method, const Problem& problem, const CaseResult& result) {
  const bool forward = is_forward_wrong(result);
  if ((method.narrow_gradients && forward) || (method.narrow_partials && result.splits == 1)) {
    return false;
  }
  if (method.prescale == Prescale::q_then_k && forward) return false;
  // With a float32 Q, either is mostly the rounding of Q and P, which has a name of its own.
  if (problem.has_wide_q() && (method.tf32 || method.narrow_partials)) return false;
  return Variant{.profile = Profile::relaxed, .method = method}.applies_to(problem);
}

/// The rounding of this kind with the least measure, if that is at most `limit`.
const Rounding* best_of(bool reproducible, double limit, const Judge& judge,
                        const Outputs& observed, const CaseResult& result) {
  const Rounding* best = nullptr;
  for (const Rounding& rounding : all_roundings()) {
    if (rounding.is_reproducible != reproducible || admits(judge.profile(), rounding.profile)) {
      continue;
    }
    for (const Method& method : rounding.methods) {
      if (!can_happen(method, judge.problem(), result)) continue;
      const double measure = worst_of(method, judge, observed, result,
                                      reproducible ? &Errors::unexplained : &Errors::misfit);
      if (measure >= limit) continue;
      limit = measure;
      best = &rounding;
      if (reproducible && measure <= kPlainlyExplained) return best;
    }
  }
  return best;
}

}  // namespace

std::span<const Rounding> all_roundings() {
  using enum Profile;
  using enum Prescale;
  constexpr Method kEager{.keys = kWholeRow,
                          .uses_rounded_p = true,
                          .delta = Delta::weights,
                          .normalises_first = true,
                          .narrow_products = true,
                          .narrow_steps = true};
  static const std::vector<Rounding> kRoundings{
      {"Q or K scaled in 16 bits",
       relaxed,
       true,
       {{.prescale = q},
        {.base_2 = true, .prescale = q},
        {.base_2 = true, .prescale = q_then_k},
        {.prescale = k},
        {.base_2 = true, .prescale = k},
        {.prescale = both}}},
      {"a float32 Q, and P, rounded to the type of K and V",
       relaxed,
       true,
       {{.narrows_q = true}, {.base_2 = true, .narrows_q = true}}},
      {"P divided by its sum before it is rounded",
       relaxed,
       true,
       {{.keys = kWholeRow, .uses_rounded_p = true, .normalises_first = true}}},
      {"scores and their gradients in 16 bits, as in eager attention",
       eager,
       true,
       {kEager,
        {.narrow_products = true},
        {.narrow_steps = true},
        {.base_2 = true, .narrow_steps = true},
        {.prescale = q, .narrow_products = true},
        {.prescale = both, .narrow_products = true}},
       {Fault::narrow_scores}},
      {"TF32", relaxed, false, {{.truncating_sums = true, .tf32 = true}}},
      {"16-bit split partials", relaxed, false, {{.splits = 4, .narrow_partials = true}}},
      {"gradients summed in 16 bits",
       loose,
       false,
       {{.rows = 32, .keys = 32, .narrow_gradients = true},
        {.rows = 128, .keys = 128, .narrow_gradients = true}},
       {Fault::narrow_dq}},
      {"fp16 accumulators",
       half,
       false,
       {{.rows = 16, .keys = 16, .normalises_first = true, .half_accumulators = true},
        {.half_accumulators = true}},
       {Fault::narrow_o, Fault::narrow_sum, Fault::narrow_dq, Fault::narrow_scores}}};
  return kRoundings;
}

const Rounding* rounding_behind(const Judge& judge, const Outputs& observed,
                                const CaseResult& result) {
  const Rounding* reproduced = best_of(true, kUnexplained, judge, observed, result);
  return reproduced != nullptr ? reproduced : best_of(false, HUGE_VAL, judge, observed, result);
}

}  // namespace attncheck
