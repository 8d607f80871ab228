#include "gate/judge/fault_matcher.hpp"

#include <numbers>
#include <numeric>

namespace attncheck {
namespace {

// Two kernels with the same fault differ by their rounding: by up to this many times a correct
// model's error, or this many standard deviations.
constexpr double kRoundingApart = 3;

// An explanation must leave at most this share of the error unexplained. One row is given more.
constexpr double kUnexplained = 0.5;
constexpr double kUnexplainedInRow = 0.75;

// One that is this many times as far as the best, and this much more, is no rival to it.
constexpr double kRivalFactor = 1.5;
constexpr double kRivalMargin = 0.02;

// In units of Problem::work(): a few seconds of the model. Only so many explanations get a whole
// run, and a forward pass is run for the sake of one row of a gradient only below the second.
constexpr double kWorkBudget = 0x1p33;
constexpr double kSmallWork = 0x1p27;

// Some scale fits any one number.
constexpr Index kLeastFitted = 8;

using Ranked = std::vector<std::pair<double, Explanation>>;

void rank(Ranked& ranked) {
  std::ranges::sort(ranked, [](const auto& a, const auto& b) {
    const auto key = [](const auto& entry) {
      const Method& m = entry.second.model.method;
      return std::tuple(entry.first, entry.second.model.fault, m.rows, m.keys, m.splits,
                        m.last_to_first);
    };
    return key(a) < key(b);
  });
}

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

FaultMatcher::FaultMatcher(const Judge& judge, const Outputs& observed, Index splits)
    : judge_(judge),
      observed_(observed),
      splits_(splits),
      predicted_(zero_outputs<double>(judge.problem(), judge.inputs().backward())) {
  const CaseResult result = judge.verdict_on(observed);
  for (const TensorResult& tensor : result.tensors) {
    wrong_[tensor.output] = result.is_suspect(tensor.output);
    if (wrong_[tensor.output] && !focus_) focus_ = {tensor.output, tensor.worst.at};
  }

  given_[Operand::o] = observed[Operand::o] ? observed[Operand::o] : judge.truth(Operand::o).values;
  for (double& x : given_[Operand::o].values()) x = round_to(judge.problem().output_type(), x);
  given_[Operand::lse] = judge.natural_lse();
  if (!observed[Operand::lse]) return;
  const Tensor& truth = judge.truth(Operand::lse).values;
  for_each_position(truth.shape(), [&](const Position& at) {
    if (std::isinf(given_[Operand::lse][at])) return;
    given_[Operand::lse][at] +=
        ((observed[Operand::lse])[at] - truth[at]) / judge.conventions().lse_unit();
  });
}

bool FaultMatcher::is_distinctive() const {
  return std::ranges::any_of(kOutputs, [&](Operand output) {
    return wrong_[output] && std::ranges::any_of(observed_[output].values(), [](double x) {
             return std::isfinite(x) && x != 0;
           });
  });
}

bool FaultMatcher::has_blank_errors() const {
  const Operand output = focus_.value().output;
  const Truth truth = judge_.truth(output);
  Index blank = 0;
  Index other = 0;
  for_each_judged_row(
      judge_.problem(), output, judge_.conventions(), [&](Index b, Index h, Index i) {
        for (Position at{b, h, i}; at.column < truth.values.shape().columns; ++at.column) {
          const double x = observed_[output][at];
          if (x == truth.values[at] || std::abs(x - truth.values[at]) <= truth.bounds[at]) continue;
          ++(std::isfinite(x) && x != 0 ? other : blank);
        }
      });
  return blank > 0 && other == 0;
}

void FaultMatcher::predict(const Explanation& explanation, const std::optional<Focus>& focus) {
  const Problem& problem = judge_.problem();
  const Model model = explanation.model.with_splits(splits_);
  const Passes pass = explanation.pass;

  if (pass != Passes::backward) {
    model.forward(problem, judge_.inputs(), predicted_,
                  pass == Passes::forward ? focus : std::nullopt);
  } else if (predicted_pass_ != Passes::backward) {
    predicted_[Operand::o] = given_[Operand::o];
    predicted_[Operand::lse] = given_[Operand::lse];
  }
  predicted_pass_ = pass;
  if (pass != Passes::forward) model.backward(problem, judge_.inputs(), predicted_, focus);
  if (pass != Passes::backward) {
    to_convention(problem, model.followed(judge_.conventions()), predicted_[Operand::lse]);
  }
  if (model.marks_unknown) adopt_unknown();
}

/// Where the model cannot say what a fault leaves, whatever the kernel gave is as good.
void FaultMatcher::adopt_unknown() {
  for (const Operand output : kOutputs) {
    if (!observed_[output] || !predicted_[output]) continue;
    const auto predicted = predicted_[output].values();
    std::ranges::transform(predicted, observed_[output].values(), predicted.begin(),
                           [](double x, double seen) { return std::isnan(x) ? seen : x; });
  }
}

// Once the forward pass is wrong, the gradients follow from that.
bool FaultMatcher::is_compared(Operand output, Passes pass) const {
  return observed_[output] &&
         (pass == Passes::both || is_gradient(output) == (pass == Passes::backward));
}

Residual FaultMatcher::residual_of(Operand output, const Tensor& seen) const {
  const Truth truth = judge_.truth(output);
  Residual sum;
  for_each_judged_row(
      judge_.problem(), output, judge_.conventions(),
      [&](Index b, Index h, Index i) { sum.add(truth, {b, h, i}, seen, predicted_[output]); });
  return sum;
}

/// How far a correct model is from the truth.
const PerOperand<double>& FaultMatcher::noise(Passes pass) {
  const auto [entry, is_new] = noise_.try_emplace(pass);
  if (!is_new) return entry->second;
  predict({{}, pass}, std::nullopt);
  for (const Operand output : kOutputs) {
    if (!is_compared(output, pass)) continue;
    const double error = residual_of(output, predicted_[output]).error();
    entry->second[output] = std::isfinite(error) ? std::max(error, 1.0) : 1;
  }
  return entry->second;
}

/// A quick test of an explanation: its distance from the kernel on the worst row alone, if that is
/// small enough to be worth a whole run.
std::optional<double> FaultMatcher::screen(const Explanation& explanation) {
  const auto [output, at] = focus_.value();
  predict(explanation, focus_);
  Residual row;
  row.add(judge_.truth(output), at, observed_[output], predicted_[output]);
  const bool promising =
      std::isfinite(row.distance()) && row.distance() <= kUnexplainedInRow * row.error();
  return promising ? std::optional(row.distance()) : std::nullopt;
}

/// How far an explanation's prediction is from the kernel in the tensor where that is furthest, if
/// it is within rounding in every tensor.
std::optional<double> FaultMatcher::distance(const Explanation& explanation) {
  const PerOperand<double>& unit = noise(explanation.pass);
  predict(explanation, std::nullopt);
  std::optional<double> largest;  // stays empty if the kernel gave nothing to compare
  for (const Operand output : kOutputs) {
    if (!is_compared(output, explanation.pass)) continue;
    const double apart = residual_of(output, observed_[output]).distance();
    if (!(apart <= kRoundingApart * unit[output])) return std::nullopt;
    largest = std::max(largest.value_or(0), apart);
  }
  return largest;
}

/// Whether the judge would fail the last prediction, in the first tensor that the kernel got wrong.
bool FaultMatcher::prediction_fails() const {
  const Operand output = focus_.value().output;
  Outputs alone{{Operand::o, predicted_[Operand::o]}};
  alone[output] = predicted_[output];
  return judge_.verdict_on(alone).is_suspect(output);
}

// A model that copies the kernel's rounding can come close without having its fault, so it must
// also fail.
bool FaultMatcher::accounts_for_error() const {
  const Operand output = focus_.value().output;
  const Residual whole = residual_of(output, observed_[output]);
  return whole.distance() <= kUnexplained * whole.error() && prediction_fails();
}

Agreement FaultMatcher::agreement_with(const Explanation& explanation) {
  const bool is_wrong = focus_ && is_compared(focus_->output, explanation.pass);
  if (distance(explanation)) return is_wrong ? Agreement::wrong_alike : Agreement::both_right;
  return is_wrong && prediction_fails() ? Agreement::wrong_differently : Agreement::contradiction;
}

bool FaultMatcher::fits_better_without(const Explanation& explanation) {
  Explanation faultless = explanation;
  faultless.model.fault = Fault::none;
  const std::optional<double> with = distance(explanation);
  const std::optional<double> without = distance(faultless);
  return without && (!with || *with > kRivalFactor * *without + kRivalMargin);
}

/// The factors on the scale that come closest on the worst row: the best of the usual mistakes, and
/// what Gauss-Newton makes of that.
std::vector<double> FaultMatcher::fit_scale(Passes pass) {
  const Focus focus = focus_.value();
  const auto row = [&](const Tensor& t) {
    return t.row(focus.at.batch, focus.at.head, focus.at.row);
  };
  const auto residual = [&](double factor) {
    // Without its roundings the model is smooth.
    predict({{{.wide_weights = true, .delta = Delta::wide_o}, Fault::wrong_scale, factor}, pass},
            focus);
    std::vector<double> r(row(predicted_[focus.output]).size());
    std::ranges::transform(row(predicted_[focus.output]), row(observed_[focus.output]), r.begin(),
                           std::minus{});
    return r;
  };
  const auto misfit = [&](double factor) {
    const std::vector<double> r = residual(factor);
    return std::isnan(dot(r, r)) ? HUGE_VAL : dot(r, r);
  };
  const double scale = judge_.problem().scale;
  const double usual = default_scale(judge_.problem().head_size);
  if (scale == 0 || std::ssize(observed_[focus.output].values()) < kLeastFitted) return {};
  const std::array mistakes{
      -1.0, 1 / scale, scale, usual / scale, std::numbers::log2e, std::numbers::ln2, 0.5, 2.0};
  const double mistake = std::ranges::min(mistakes, {}, misfit);
  double factor = misfit(mistake) < misfit(1) ? mistake : 1;
  constexpr double kStep = 0.02;
  for (int n = 0; n < 6; ++n) {
    const std::vector<double> here = residual(factor);
    std::vector<double> slope = residual(factor * (1 + kStep));
    std::ranges::transform(slope, here, slope.begin(), std::minus{});
    const double move = -kStep * dot(slope, here) / dot(slope, slope);
    if (!std::isfinite(move)) break;
    factor *= 1 + std::clamp(move, -0.5, 1.0);
  }
  return {mistake, factor};
}

std::vector<Explanation> FaultMatcher::explain() {
  if (!focus_) return {};
  Passes pass = is_gradient(focus_->output) ? Passes::backward : Passes::forward;
  // With no output of the forward pass to show that it was right, it is in doubt too.
  if (!observed_[Operand::o] && !observed_[Operand::lse] && judge_.problem().work() <= kSmallWork) {
    pass = Passes::both;
  }

  std::vector<Explanation> all = candidates(judge_.problem(), pass, splits_);
  std::erase_if(all, [](const Explanation& e) { return e.model.fault == Fault::wrong_scale; });
  for (const double factor : fit_scale(pass)) {
    all.push_back({{{}, Fault::wrong_scale, factor}, pass});
  }
  return explain(all);
}

std::vector<Explanation> FaultMatcher::explain(const std::vector<Explanation>& tried) {
  if (!focus_) return {};
  Ranked promising;
  for (const Explanation& explanation : tried) {
    if (!is_compared(focus_->output, explanation.pass)) continue;
    if (const auto apart = screen(explanation)) promising.emplace_back(*apart, explanation);
  }
  rank(promising);
  const double affordable = std::max(kWorkBudget / judge_.problem().work(), 3.0);
  if (double(promising.size()) > affordable) promising.resize(std::size_t(affordable));

  Ranked found;
  for (const auto& [unused, explanation] : promising) {
    const auto apart = distance(explanation);
    if (apart && accounts_for_error()) found.emplace_back(*apart, explanation);
  }
  rank(found);
  std::vector<Explanation> best;
  for (const auto& [apart, explanation] : found) {
    if (apart <= kRivalFactor * found.front().first + kRivalMargin) best.push_back(explanation);
  }
  return best;
}

}  // namespace attncheck
