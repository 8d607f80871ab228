#include "gate/judge/judge.hpp"

#include <fmt/format.h>
#include <malloc.h>

#include <cmath>
#include <map>

#include "gate/judge/blamed_key.hpp"
#include "gate/judge/heat.hpp"
#include "gate/judge/solution.hpp"
#include "gate/judge/stalled_sum.hpp"
#include "gate/judge/statistics.hpp"
#include "oracle/delta.hpp"
#include "oracle/rounding.hpp"
#include "results/wrong_elements.hpp"

namespace attncheck {
namespace {

constexpr const char* kOverflowAdvice =
    "; with these inputs P or dS can overflow in FlashAttention-2 itself, where a score is rounded "
    "above its LSE. The cure is to cap P at 1 in the backward pass: P = exp(min(S - LSE, 0))";

// Every bound is at least 1e-6 of its terms, and the oracle is good to 1e-15 of them. A true value
// below this share of its bound is the oracle's own rounding of a zero.
constexpr double kOracleNoise = 1e-9;

// Checks that would accept half the true value are blind.
constexpr double kBlind = 0.5;

// Where more elements pass this share of their bound than fail, and none is this far out, those
// that fail are only the largest of an error that is everywhere.
constexpr double kNearMiss = 0.5;
constexpr double kFarOut = 4;

// From this many elements of O, what the allocator keeps after each step would set the peak memory.
constexpr Index kManyElements = 1 << 21;

/// Never NaN, so that it can be ranked.
double error_ratio(const Comparison& c) {
  if (c.got == c.truth) return 0;
  const double ratio = std::abs(c.got - c.truth) / c.allowed;
  return std::isnan(ratio) ? HUGE_VAL : ratio;
}

struct Tally {
  Index count = 0;
  double worst_ratio = -1;
  Comparison worst;

  void add(const Comparison& comparison, double ratio) {
    ++count;
    if (ratio <= worst_ratio) return;
    worst_ratio = ratio;
    worst = comparison;
  }
};

/// The elements that fail one check.
struct Failures {
  Tally tally;
  WrongElements wrong;
};

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

struct Judge::Element {
  Position at;
  Index offset;  // in the tensor's values
  DType type;
  bool takes_part;
  double truth;
  double bound;
  double low = -HUGE_VAL;
  double high = HUGE_VAL;

  /// The first check that this value fails. Each comparison is written so that NaN fails it.
  [[nodiscard]] std::optional<Check> fault(double got) const {
    if (!takes_part) return got == truth ? std::nullopt : std::optional(Check::zero);
    if (!std::isfinite(got)) {
      // Infinity is the correct rounding of a value at the end of the type's range. A wide bound
      // alone does not excuse it.
      const double slack = std::min(std::isfinite(bound) ? bound : 0, std::abs(truth) / 2);
      const bool overflows = got == round_to(type, truth + std::copysign(slack, got));
      return overflows ? std::nullopt : std::optional(Check::finite);
    }
    if (!(std::abs(got - truth) <= bound)) return Check::bound;
    return low <= got && got <= high ? std::nullopt : std::optional(Check::range);
  }
};

void apply_conventions(const Problem& problem, const Conventions& conventions,
                       Reference& reference) {
  to_convention(problem, conventions, reference.values[Operand::lse]);
  for (Tensor* widths : {&reference.bounds[Operand::lse], &reference.deviations[Operand::lse]}) {
    for (double& width : widths->values()) width *= conventions.lse_unit();
  }
}

Judge::Judge(const Problem& problem, const Inputs& inputs, const Conventions& conventions,
             const Criteria& criteria, Deviations deviations)
    : problem_(problem),
      inputs_(inputs),
      conventions_(conventions),
      criteria_(criteria),
      usage_(find_usage(problem, inputs)) {
  criteria_.with_models |= criteria.expectation.needs_models;
  if (criteria_.with_models || criteria.expectation.independent_roundings) {
    deviations = Deviations::compute;
  }
  run_oracle(deviations);
  if (criteria_.with_models) run_models();  // while the range takes no memory yet
  const Solution* solution = criteria.solution.get();
  range_ =
      solution ? solution->range : output_range(problem, inputs, natural_lse_, criteria.profile);
  bool needs_models = false;
  for (const Operand output : kOutputs) {
    if (!reference_.values[output] || (sums_over_queries(output) && problem.sampled())) continue;
    sight_[output] = measure_sight(output);
    needs_models |= is_unsettled(sight_[output]);
  }
  if (!needs_models || model_errors_) return;
  if (deviations == Deviations::skip) run_oracle(Deviations::compute);
  run_models();
}

void Judge::run_models() {
  const Solution* solution = criteria_.solution.get();
  ModelErrors& errors = model_errors_.emplace();
  const std::vector<Model> models = compared_models(problem_, criteria_.profile);
  const auto truth_of = [&](Operand output) { return truth(output); };
  for (std::size_t n = 0; n < models.size(); ++n) {
    if (std::ssize(reference_.values[Operand::o].values()) >= kManyElements) malloc_trim(0);
    errors.add(solution ? solution->models[n] : models[n].run(problem_, inputs_), truth_of);
  }
}

void Judge::run_oracle(Deviations deviations) {
  // With a const first operand, ?: would copy the oracle's result.
  reference_ = criteria_.solution
                   ? Reference(criteria_.solution->reference)
                   : bounded_attention(problem_, inputs_, criteria_.profile, deviations);
  natural_lse_ = reference_.values[Operand::lse];
  apply_conventions(problem_, conventions_, reference_);
}

Truth Judge::truth(Operand output) const {
  return {problem_,
          output,
          reference_.values[output],
          reference_.bounds[output],
          reference_.deviations[output],
          usage_.of(output)};
}

template <class Visit>
void Judge::for_each_element(const Truth& truth, const Visit& visit) const {
  const Index columns = truth.values.shape().columns;
  const DType type = dtype_of(problem_, truth.output);
  for_each_judged_row(problem_, truth.output, conventions_, [&](Index b, Index h, Index i) {
    Element e{{b, h, i}, truth.values.offset(b, h, i), type, truth.used[{b, h, i}] != 0};
    for (; e.at.column < columns; ++e.at.column, ++e.offset) {
      e.truth = truth.values.values()[e.offset];
      e.bound = truth.bounds.values()[e.offset];
      if (truth.output == Operand::o) {
        e.low = range_.low.values()[e.offset];
        e.high = range_.high.values()[e.offset];
      }
      visit(e);
    }
  });
}

TensorResult Judge::measure_sight(Operand output) const {
  TensorResult tensor{.output = output};
  const Index last_column = shape_of(problem_, output).columns - 1;
  // Long sums in 16 bits make the bound many times its terms.
  const Rounding type(problem_, criteria_.profile);
  const Index longest = std::max(problem_.queries * problem_.group(), problem_.keys);
  const double noise = kOracleNoise / (1 + type.output_sum(problem_.keys).relative) /
                       (1 + type.gradient_sum(longest).relative);
  std::vector<double> shares;  // each bound, of its true value
  bool bounded = true;
  bool rejects_zeros = false;
  bool is_nonzero = false;  // of the row so far
  bool rejects_half = false;
  for_each_element(truth(output), [&](const Element& e) {
    if (!e.takes_part) return;
    bounded &= std::isfinite(e.bound);
    if (e.truth != 0) shares.push_back(e.bound / std::abs(e.truth));
    is_nonzero |= std::abs(e.truth) > noise * e.bound;
    rejects_zeros = rejects_zeros || e.fault(0).has_value();
    rejects_half = rejects_half || e.fault(kBlind * e.truth).has_value();
    if (e.at.column < last_column) return;
    tensor.nonzero_rows += Index(is_nonzero);
    tensor.sighted_rows += Index(is_nonzero && rejects_half);
    is_nonzero = rejects_half = false;
  });
  tensor.sight = rejects_zeros && tensor.sighted_rows > 0 ? Sight::sighted : Sight::blind;
  if (tensor.nonzero_rows == 0) tensor.sight = Sight::zero;
  if (!bounded) tensor.sight = Sight::no_bound;
  if (shares.empty()) return tensor;
  tensor.resolution = std::ranges::min(shares);
  tensor.element_resolution = median(std::move(shares));
  return tensor;
}

bool Judge::is_unsettled(const TensorResult& tensor) const {
  return tensor.sight == Sight::blind && tensor.output != Operand::lse &&
         !criteria_.expectation.may_be_blind[tensor.output];
}

std::string Judge::describe(Operand output, Check check, const Comparison& worst) const {
  const std::string found =
      fmt::format("{}: got {:.6g}", position_text(problem_.in_whole(worst.at)), worst.got);
  switch (check) {
    case Check::finite:
      return fmt::format("not finite; first at {}, true {:.6g}{}", found, worst.truth,
                         std::isinf(worst.allowed) && is_gradient(output) ? kOverflowAdvice : "");
    case Check::zero:
      return fmt::format(
          "not {:g} {}; one at {}", worst.truth,
          is_key_side(output) ? "for keys that no query sees" : "in rows that see no key", found);
    case Check::range:
      return fmt::format("outside the range of the visible V; one at {}, allowed {:.6g} to {:.6g}",
                         found, range_.low[worst.at], range_.high[worst.at]);
    default:
      return fmt::format("outside their bound; worst at {}, true {:.6g}, allowed ±{:.3g}", found,
                         worst.truth, worst.allowed);
  }
}

TensorResult Judge::check_elements(const Truth& truth, const Tensor& got,
                                   std::vector<Finding>& findings) const {
  const Operand output = truth.output;
  Tally all;
  Index near_misses = 0;
  double squares = 0;
  std::map<Check, Failures> failed;
  for_each_element(truth, [&](const Element& e) {
    const Comparison comparison{e.at, got.values()[e.offset], e.truth, e.bound};
    const std::optional<Check> check = e.fault(comparison.got);
    const double ratio = check || std::isfinite(comparison.got) ? error_ratio(comparison) : 0;
    all.add(comparison, ratio);
    if (std::isfinite(ratio)) squares += ratio * ratio;
    near_misses += Index(!check && ratio > kNearMiss);
    if (!check) return;
    Failures& failures = failed[*check];
    failures.tally.add(comparison, ratio);
    failures.wrong.add(e.at);
  });

  for (const auto& [check, failures] : failed) {
    const auto& [tally, wrong] = failures;
    std::vector<std::string> where;
    if (check != Check::bound || tally.worst_ratio >= kFarOut || near_misses <= tally.count) {
      where = wrong.describe(problem_, output);
    }
    if (auto key = blamed_key(wrong.rows(), problem_, inputs_, output, truth.values, got)) {
      where.push_back(std::move(*key));
    }
    findings.push_back({check, std::string(symbol_of(output)), tally.count,
                        fmt::format("{} of {} elements {}", tally.count, all.count,
                                    describe(output, check, tally.worst)),
                        std::move(where)});
  }
  TensorResult tensor = sight_[output];
  tensor.elements = all.count;
  tensor.worst_ratio = std::max(all.worst_ratio, 0.0);
  tensor.rms_ratio = std::sqrt(squares / double(std::max<Index>(all.count, 1)));
  tensor.worst = all.worst;
  return tensor;
}

TensorResult Judge::examine(Operand output, const Outputs& observed,
                            std::vector<Finding>& findings) const {
  const Tensor& got = observed[output];
  const Truth wide = truth(output);
  const Tensor tight = output == Operand::dq && observed[Operand::o]
                           ? dq_bound_given(observed[Operand::o], inputs_[Operand::d_o],
                                            problem_.output_type(), reference_)
                           : Tensor();
  const Truth given{problem_,        output,
                    wide.values,     tight.values().empty() ? wide.bounds : tight,
                    wide.deviations, wide.used};

  // Each check runs only if the ones before it held. LSE's bound is tight as it is.
  const std::size_t earlier = findings.size();
  const auto goes_on = [&] { return findings.size() == earlier && output != Operand::lse; };
  TensorResult tensor = check_elements(given, got, findings);
  if (auto stall = goes_on() ? find_stalled_sum(given, inputs_, got) : std::nullopt) {
    findings.push_back(std::move(*stall));
  }
  if (goes_on() && criteria_.expectation.independent_roundings) {
    const RowFlags& other = sums_over_queries(output) ? usage_.queries : usage_.keys;
    test_statistics(given, criteria_.profile, std::ranges::count(other.values(), 1), got, tensor,
                    findings);
  }
  const auto settle = [&] {
    if (tensor.sight == Sight::blind && tensor.resolution < kBlind) {
      tensor.sight = Sight::sighted;
    }
  };
  settle();
  if (goes_on() && (criteria_.with_models || is_unsettled(tensor))) {
    model_errors_.value().compare(given, got, tensor, findings);
    settle();
  }
  if (findings.size() > earlier && !problem_.is_merge()) {
    tensor.heat = heat_map(given, got, tensor.worst.at, conventions_);
  }
  if (problem_.sampled()) tensor.worst.at = problem_.in_whole(tensor.worst.at);
  return tensor;
}

void Judge::examine(const Outputs& observed, CaseResult& result) const {
  for (const Operand output : kOutputs) {
    if (!observed[output] || !reference_.values[output]) continue;
    const TensorResult tensor = examine(output, observed, result.findings);
    if (tensor.elements == 0) continue;
    const auto earlier = std::ranges::find(result.tensors, output, &TensorResult::output);
    const auto badness = [](const TensorResult& t) {
      return std::pair(t.is_above_models(), t.worst_ratio);
    };
    if (earlier == result.tensors.end()) {
      result.tensors.push_back(tensor);
    } else if (badness(tensor) > badness(*earlier)) {
      *earlier = tensor;
    }
  }
}

void Judge::decide(CaseResult& result) const {
  attncheck::decide(result, criteria_.expectation);
}

CaseResult Judge::verdict_on(const Outputs& observed) const {
  CaseResult result{.problem = problem_};
  examine(observed, result);
  decide(result);
  return result;
}

}  // namespace attncheck
