#include "gate/tools/worked_examples.hpp"

#include <fmt/ranges.h>

#include "cases/worked.hpp"
#include "gate/judge/judge.hpp"
#include "gradcheck/gradcheck.hpp"
#include "oracle/real50.hpp"
#include "oracle/split.hpp"
#include "results/json.hpp"

namespace attncheck {
namespace {

using Exact = BasicTensor<Real50>;
using State = SplitState<Real50>;

constexpr int kSchemaVersion = 1;
constexpr Index kMostSplits = 4;
// Two routes to one number, in 50 digits and in float64.
constexpr double kExactTolerance = 1e-45;
constexpr double kFastTolerance = 1e-12;

/// A string, since JSON numbers are read as float64. The last few of the 50 digits are noise.
Json digits(const Real50& x) {
  return x.str(45);
}

template <class Real>
Json list(std::span<const Real> values) {
  Json json = Json::array();
  for (const Real& x : values) {
    if constexpr (std::is_same_v<Real, double>) {
      json.push_back(number(x));
    } else {
      json.push_back(digits(x));
    }
  }
  return json;
}

template <class Real>
Json list(const BasicTensor<Real>& tensor) {
  return list<Real>(tensor.values());
}

/// Equal infinities are no distance apart, and NaN is infinitely far from anything.
double distance(const Exact& a, const Exact& b) {
  double largest = 0;
  for_each_position(a.shape(), [&](const Position& at) {
    const double gap = a[at] == b[at] ? 0 : static_cast<double>(abs(a[at] - b[at]));
    largest = std::isnan(gap) ? HUGE_VAL : std::max(largest, gap);
  });
  return largest;
}

Real50 sum(const Exact& tensor) {
  Real50 total = 0;
  for (const Real50& x : tensor.values()) total += x;
  return total;
}

class Example {
 public:
  explicit Example(const SmallProblem& small)
      : small_(small),
        problem_(small.problem),
        in_(convert<Real50>(small.inputs)),
        steps_(problem_),
        truth_(textbook_attention(problem_, in_, &steps_)) {}

  [[nodiscard]] bool passed() const { return passed_; }

  Json forward(const std::string& id) {
    Json json = heading(id);
    json["results"] = {{"p", list(steps_.p)},
                       {"y", list(truth_[Operand::o])},
                       {"lse", list(truth_[Operand::lse])}};
    json["float64_error"] = checked(
        distance(Exact(fast_attention(problem_, small_.inputs)[Operand::o]), truth_[Operand::o]),
        kFastTolerance);

    for (Index splits = 1; splits <= kMostSplits; ++splits) {
      const std::vector<Range> parts = even_partition(problem_.keys, splits);
      const auto merged = split_attention(problem_, in_, parts);
      const double error = std::max(distance(merged[Operand::o], truth_[Operand::o]),
                                    distance(merged[Operand::lse], truth_[Operand::lse]));
      json["splits"].push_back({{"count", splits},
                                {"states", states(parts)},
                                {"y", list(merged[Operand::o])},
                                {"error", checked(error, kExactTolerance)}});
    }
    return json;
  }

  Json backward(const std::string& id) {
    Json json = heading(id);
    json["objective"] = "the sum of y";
    json["intermediates"] = {
        {"p", list(steps_.p)}, {"delta", list(steps_.delta)}, {"ds", list(steps_.ds)}};
    json["results"] = {{"dy_ds", list(truth_[Operand::dk])},
                       {"dy_dv", list(truth_[Operand::dv])},
                       {"dy_dq", list(truth_[Operand::dq])}};
    json["sum_of_dy_ds"] =
        checked(static_cast<double>(abs(sum(truth_[Operand::dk]))), kExactTolerance);

    for (const Precision precision : {Precision::digits50, Precision::float64}) {
      for (Index splits = 1; splits <= kMostSplits; ++splits) {
        const GradientCheck check = check_gradients(problem_, small_.inputs, splits, precision);
        passed_ &= check.passed();
        json["central_differences"].push_back({{"precision", name_of(precision)},
                                               {"splits", splits},
                                               {"step", rule_for(precision).step},
                                               {"dy_ds", list(check.differences[Operand::dk])},
                                               {"error",
                                                {{"dy_ds", check.error[Operand::dk]},
                                                 {"dy_dv", check.error[Operand::dv]},
                                                 {"dy_dq", check.error[Operand::dq]}}},
                                               {"tolerance", check.tolerance}});
      }
    }
    return json;
  }

  /// Each of two blocks is normalised by itself, and their outputs are averaged.
  Json averaged_blocks() {
    Exact y(problem_.output_shape());
    for (const Range& part : even_partition(problem_.keys, 2)) {
      y[{}] += split_state(problem_, in_, {}, part).output(0) / 2;
    }
    return {{"description", "Normalising each block and averaging the outputs"},
            {"y", list(y)},
            {"error", distance(y, truth_[Operand::o])},
            {"rejected", judge_rejects(Operand::o, y)}};
  }

  /// p (v - y), with the output of the key's own block in place of y.
  Json local_outputs() {
    Exact ds(problem_.key_shape());
    for (const Range& part : even_partition(problem_.keys, 2)) {
      const State state = split_state(problem_, in_, {}, part);
      for (Index j = part.begin; j < part.end; ++j) {
        ds[{0, 0, j}] = steps_.p[{0, 0, 0, j}] * (in_[Operand::v][{0, 0, j}] - state.output(0));
      }
    }
    const Outputs claimed{{Operand::dq, Tensor(truth_[Operand::dq])},
                          {Operand::dk, Tensor(ds)},
                          {Operand::dv, Tensor(truth_[Operand::dv])}};
    const GradientCheck check = check_gradients(problem_, small_.inputs, 2, claimed);
    passed_ &= !check.passed();
    return {{"description", "Each block's own output in place of y. It sums to 0 too"},
            {"dy_ds", list(ds)},
            {"sum_of_dy_ds", static_cast<double>(sum(ds))},
            {"error", check.error[Operand::dk]},
            {"rejected", judge_rejects(Operand::dk, ds) && !check.passed()}};
  }

 private:
  [[nodiscard]] Json heading(const std::string& id) const {
    return {{"id", id},
            {"name", small_.name},
            {"description", small_.description},
            {"inputs",
             {{"queries", problem_.queries},
              {"causal", name_of(problem_.causal)},
              {"scores", list(small_.inputs[Operand::k])},
              {"values", list(small_.inputs[Operand::v])}}}};
  }

  [[nodiscard]] Json states(const std::vector<Range>& parts) const {
    Json json = Json::array();
    for (Index i = 0; i < problem_.queries; ++i) {
      for (const Range& part : parts) {
        const State state = split_state(problem_, in_, {0, 0, i}, part);
        json.push_back({{"query", i},
                        {"keys", {part.begin, part.end}},
                        {"m", digits(state.m)},
                        {"l", digits(state.l)},
                        {"u", digits(state.u[0])}});
      }
    }
    return json;
  }

  Json checked(double error, double tolerance) {
    passed_ &= error <= tolerance;
    return number(error);
  }

  /// Whether the judge of real kernels rejects a wrong value, while it accepts the true one.
  bool judge_rejects(Operand output, const Exact& wrong) {
    const Judge judge(problem_, small_.inputs, {});
    const auto accepts = [&](const Exact& values) {
      Outputs observed;
      observed[output] = Tensor(values);
      CaseResult result;
      judge.examine(observed, result);
      return result.findings.empty();
    };
    const bool rejected = accepts(truth_[output]) && !accepts(wrong);
    passed_ &= rejected;
    return rejected;
  }

  const SmallProblem& small_;
  const Problem& problem_;
  BasicInputs<Real50> in_;
  Intermediates<Real50> steps_;
  BasicOutputs<Real50> truth_;
  bool passed_ = true;
};

std::string short_list(const Json& values) {
  std::vector<double> numbers;
  for (const Json& value : values) numbers.push_back(std::stod(value.get<std::string>()));
  return fmt::format("{:.12g}", fmt::join(numbers, ", "));
}

std::string describe(const Json& example, const char* quantity) {
  std::string text = fmt::format("{} {:<17} {} = {}\n", example["id"].get<std::string>(),
                                 example["name"].get<std::string>(), quantity,
                                 short_list(example["results"][quantity]));
  if (example.contains("counter_example")) {
    const Json& wrong = example["counter_example"];
    text +=
        fmt::format("    counter-example   {} = {}: {}\n", quantity, short_list(wrong[quantity]),
                    wrong["rejected"].get<bool>() ? "rejected" : "NOT REJECTED");
  }
  return text;
}

std::string document(const Json& cases, bool passed) {
  const Json json{{"schema_version", kSchemaVersion}, {"passed", passed}, {"cases", cases}};
  return json_text(json, 2) + "\n";
}

}  // namespace

WorkedExamples compute_worked_examples() {
  WorkedExamples result;
  Json forward = Json::array();
  Json backward = Json::array();
  for (const SmallProblem& small : boundary_problems()) {
    Example example(small);
    const std::size_t number = forward.size() + 1;
    forward.push_back(example.forward(fmt::format("c{:02}", number)));
    backward.push_back(example.backward(fmt::format("t{:02}", number)));
    if (small.name == "split-keys") {
      forward.back()["counter_example"] = example.averaged_blocks();
      backward.back()["counter_example"] = example.local_outputs();
    }
    result.passed &= example.passed();
  }
  for (const Json& example : forward) result.summary += describe(example, "y");
  result.summary += "\n";
  for (const Json& example : backward) result.summary += describe(example, "dy_ds");
  result.boundary_cases = document(forward, result.passed);
  result.training_checks = document(backward, result.passed);
  return result;
}

}  // namespace attncheck
