#include "gate/judge/judge.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <numbers>

namespace attncheck {
namespace {

// Every bound is at least 1e-6 of its terms, and the oracle is good to 1e-15 of them. A true value
// below this share of its bound is the oracle's own rounding of a zero.
constexpr double kOracleNoise = 1e-9;

/// Never NaN, so that it can be ranked.
double error_ratio(const Comparison& c) {
  if (c.got == c.truth) return 0;
  const double ratio = std::abs(c.got - c.truth) / c.allowed;
  return std::isnan(ratio) ? HUGE_VAL : ratio;
}

/// The elements that fail one check.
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

}  // namespace

Index judged_rows(const Problem& problem, Output output, const Conventions& conventions) {
  if (conventions.clears_spare_rows) return shape_of(problem, output).rows;
  return is_key_side(output) ? problem.used_keys() : problem.used_queries();
}

void apply_conventions(const Problem& problem, const Conventions& conventions,
                       Reference& reference) {
  const bool by_key =
      conventions.alibi_by_key && problem.causal != Causal::none && problem.window.left < 0;
  const double factor = conventions.lse_base_2 ? std::numbers::log2e : 1;
  for_each_position(problem.row_shape(), [&](const Position& at) {
    double& lse = reference.values.lse[at];
    if (lse == -HUGE_VAL) {
      lse = conventions.empty_row_lse;
      return;
    }
    if (by_key) {
      const Index first_key = problem.sequence_of(at.batch, at.row).keys.begin;
      lse += problem.alibi_slope(at) * static_cast<double>(problem.diagonal(at.row) - first_key);
    }
    lse *= factor;
    reference.bounds.lse[at] *= factor;
  });
}

Judge::Judge(const Problem& problem, const Inputs& inputs, const Conventions& conventions)
    : problem_(problem),
      conventions_(conventions),
      reference_(bounded_attention(problem, inputs)),
      range_(output_range(problem, inputs, reference_.values.lse)),
      usage_(find_usage(problem, inputs)) {
  apply_conventions(problem, conventions, reference_);
}

bool Judge::takes_part(Output output, const Position& at) const {
  return (is_key_side(output) ? usage_.keys : usage_.queries)[{at.batch, at.head, at.row}] != 0;
}

// Each comparison is written so that NaN fails it.
std::optional<Check> Judge::fault(Output output, const Position& at, double got) const {
  const double truth = reference_.values[output][at];
  const double bound = reference_.bounds[output][at];
  if (!takes_part(output, at)) return got == truth ? std::nullopt : std::optional(Check::zero);

  if (!std::isfinite(got)) {
    // Infinity is the correct rounding of a value at the end of the type's range. A wide bound
    // alone does not excuse it.
    const DType type = dtype_of(problem_, output);
    const double slack = std::min(std::isfinite(bound) ? bound : 0, std::abs(truth) / 2);
    const bool overflows = got == round_to(type, truth + std::copysign(slack, got));
    return overflows ? std::nullopt : std::optional(Check::finite);
  }
  if (!(std::abs(got - truth) <= bound)) return Check::bound;
  const bool in_range = output != Output::o || (range_.low[at] <= got && got <= range_.high[at]);
  return in_range ? std::nullopt : std::optional(Check::range);
}

void Judge::measure_sight(TensorResult& tensor) const {
  const Output output = tensor.output;
  const Tensor& values = reference_.values[output];
  const Tensor& bounds = reference_.bounds[output];
  bool bounded = true;
  bool rejects_zeros = false;
  for_each_row(values.shape(), [&](Index b, Index h, Index i) {
    if (!takes_part(output, {b, h, i})) return;
    bool all_zero = true;
    bool rejects_half = false;
    for (Position at{b, h, i}; at.column < values.shape().columns; ++at.column) {
      bounded &= std::isfinite(bounds[at]);
      all_zero &= std::abs(values[at]) <= kOracleNoise * bounds[at];
      rejects_zeros = rejects_zeros || fault(output, at, 0).has_value();
      rejects_half = rejects_half || fault(output, at, values[at] / 2).has_value();
    }
    tensor.nonzero_rows += Index(!all_zero);
    tensor.sighted_rows += Index(!all_zero && rejects_half);
  });
  tensor.sight = rejects_zeros && tensor.sighted_rows > 0 ? Sight::sighted : Sight::blind;
  if (tensor.nonzero_rows == 0) tensor.sight = Sight::zero;
  if (!bounded) tensor.sight = Sight::no_bound;
}

std::string Judge::describe(Output output, Check check, const Comparison& worst) const {
  const std::string found = fmt::format("{}: got {:.6g}", position_text(worst.at), worst.got);
  switch (check) {
    case Check::finite:
      return fmt::format("not finite; first at {}, true {:.6g}{}", found, worst.truth,
                         std::isinf(worst.allowed) && is_gradient(output)
                             ? "; with these inputs P or dS can overflow in FlashAttention-2 itself"
                             : "");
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

TensorResult Judge::examine(Output output, const Tensor& got,
                            std::vector<Finding>& findings) const {
  Tally all;
  std::map<Check, Tally> failed;
  Shape judged = shape_of(problem_, output);
  judged.rows = judged_rows(problem_, output, conventions_);
  for_each_position(judged, [&](const Position& at) {
    const Comparison comparison{at, got[at], reference_.values[output][at],
                                reference_.bounds[output][at]};
    const std::optional<Check> check = fault(output, at, got[at]);
    const double ratio = check || std::isfinite(got[at]) ? error_ratio(comparison) : 0;
    all.add(comparison, ratio);
    if (check) failed[*check].add(comparison, ratio);
  });

  for (const auto& [check, tally] : failed) {
    findings.push_back({check, std::string(symbol_of(output)), tally.count,
                        fmt::format("{} of {} elements {}", tally.count, all.count,
                                    describe(output, check, tally.worst))});
  }
  TensorResult tensor{.output = output,
                      .elements = all.count,
                      .worst_ratio = std::max(all.worst_ratio, 0.0),
                      .worst = all.worst};
  measure_sight(tensor);
  return tensor;
}

void Judge::examine(const Observed& observed, CaseResult& result) const {
  for (const Output output : kOutputs) {
    const std::optional<Tensor>& got = observed[output];
    if (!got) continue;
    const TensorResult tensor = examine(output, *got, result.findings);
    if (tensor.elements == 0) continue;
    const auto earlier = std::ranges::find(result.tensors, output, &TensorResult::output);
    if (earlier == result.tensors.end()) {
      result.tensors.push_back(tensor);
    } else if (tensor.worst_ratio > earlier->worst_ratio) {
      *earlier = tensor;
    }
  }
}

}  // namespace attncheck
