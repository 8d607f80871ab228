#include "results/baseline.hpp"

#include <fmt/ranges.h>

#include <cctype>
#include <cmath>
#include <numeric>

#include "results/problem_json.hpp"
#include "support/errors.hpp"

namespace attncheck {
namespace {

// Another order of sums gives other errors of the same size. These limits are above what that did
// between correct kernels; docs/ci.md has the figures.

// A small tensor's error is a few draws, and may be anything up to its bound.
constexpr Index kLeastRows = 32;
// Of one tensor: its error over its bound, times this and plus that.
constexpr double kTensorGrowth = 2;
constexpr double kRmsFloor = 0.02;
constexpr double kWorstFloor = 0.25;
// Where the bound is very wide, the first floor is an error of this many roundoffs instead.
constexpr double kRoundoffsFloor = 16;
// Of the geometric mean over many cases, in which chance cancels.
constexpr double kMeanGrowth = 1.25;
constexpr Index kLeastCases = 20;

const TensorResult* find(const CaseResult& result, Operand output) {
  const auto found = std::ranges::find(result.tensors, output, &TensorResult::output);
  return found == result.tensors.end() ? nullptr : &*found;
}

std::string state_of(const CaseResult& result) {
  if (result.verdict != Verdict::undecided) return std::string(name_of(result.verdict));
  return fmt::format("undecided ({})", name_of(result.reason));
}

std::optional<std::string> growth(const TensorResult& then, const TensorResult& now, DType type) {
  const auto text = [&](const char* which, double was, double is) {
    return fmt::format("the {} error of {} grew from {:.3g} to {:.3g} of its bound", which,
                       symbol_of(now.output), was, is);
  };
  if (now.nonzero_rows < kLeastRows && now.worst_ratio <= 1) return std::nullopt;
  const double roundoffs =
      std::ldexp(kRoundoffsFloor, -format_of(type).precision) / now.element_resolution;
  const double floor =
      now.sight == Sight::sighted && roundoffs > 0 ? std::min(roundoffs, kRmsFloor) : kRmsFloor;
  if (then.rms_ratio && now.rms_ratio && *now.rms_ratio > kTensorGrowth * *then.rms_ratio + floor) {
    return text("RMS", *then.rms_ratio, *now.rms_ratio);
  }
  if (now.worst_ratio > kTensorGrowth * then.worst_ratio + kWorstFloor) {
    return text("worst", then.worst_ratio, now.worst_ratio);
  }
  // Where exactly 0 is due, every error is infinitely many times its bound.
  const auto error = [](const TensorResult& t) { return std::abs(t.worst.got - t.worst.truth); };
  if (std::isinf(then.worst_ratio) && std::isinf(now.worst_ratio) &&
      error(now) > kTensorGrowth * error(then)) {
    return fmt::format("the worst error of {} grew from {:.3g} to {:.3g}", symbol_of(now.output),
                       error(then), error(now));
  }
  return std::nullopt;
}

/// A message's first line without the words that start with a digit, such as addresses and times.
std::string without_numbers(const std::string& message) {
  std::string text;
  bool in_number = false;
  for (const unsigned char c : message.substr(0, message.find('\n'))) {
    in_number = std::isdigit(c) != 0 || (in_number && (std::isalnum(c) != 0 || c == '.'));
    if (!in_number) text += char(c);
  }
  return text;
}

/// Where in the code the sanitizer found something. Which thread it caught, and which side of a
/// race came first, are accidents of the schedule.
std::multiset<std::string> places_of(const Finding& finding) {
  std::multiset<std::string> places;
  for (const Site& site : finding.sites) {
    places.insert(
        fmt::format("{} at {} in {}", site.instruction,
                    site.source.empty() ? fmt::format("PTX line {}", site.ptx_line) : site.source,
                    site.kernel));
  }
  return places;
}

/// `known` are the baseline's findings of the same check and tensor.
std::optional<std::string> worse_than_known(const Finding& finding, const std::string& what,
                                            std::vector<Finding> known) {
  std::erase_if(known, [&](const Finding& f) { return places_of(f) != places_of(finding); });
  if (known.empty()) {
    return fmt::format("it fails {} in another place: {}", what,
                       fmt::join(places_of(finding), ", and "));
  }
  const auto stops_alike = [&](const Finding& f) {
    return without_numbers(f.message) == without_numbers(finding.message);
  };
  if (finding.check == Check::execution && std::ranges::none_of(known, stops_alike)) {
    return "it stops in another way: " + finding.message;
  }
  const Index was = std::ranges::max(known, {}, &Finding::count).count;
  if (was > 0 && double(finding.count) > kTensorGrowth * double(was)) {
    return fmt::format("{} elements fail {}, where {} did", finding.count, what, was);
  }
  return std::nullopt;
}

std::optional<std::string> worse_finding(const CaseResult& then, const CaseResult& now) {
  for (const Finding& finding : now.findings) {
    const auto is_alike = [&](const Finding& f) {
      return f.check == finding.check && f.tensor == finding.tensor;
    };
    const std::string what = fmt::format("the {} check{}{}", name_of(finding.check),
                                         finding.tensor.empty() ? "" : " of ", finding.tensor);
    std::vector<Finding> known;
    std::ranges::copy_if(then.findings, std::back_inserter(known), is_alike);
    if (known.empty()) return fmt::format("it now fails {} too", what);
    if (std::ranges::count_if(now.findings, is_alike) > std::ssize(known)) {
      return fmt::format("{} has more findings than it had", what);
    }
    if (auto worse = worse_than_known(finding, what, std::move(known))) return worse;
  }
  return std::nullopt;
}

std::optional<std::string> worse_verdict(const CaseResult& then, const CaseResult& now) {
  if (now.verdict == Verdict::pass) return std::nullopt;
  if (state_of(then) == state_of(now)) return worse_finding(then, now);
  const bool has_run = now.verdict == Verdict::undecided && !now.is_not_run();
  if (then.verdict != Verdict::pass && has_run && (now.expected || then.verdict == Verdict::fail)) {
    return std::nullopt;
  }
  return fmt::format("{} became {}", state_of(then), state_of(now));
}

class Comparer {
 public:
  Comparer(const Report& then, const Report& now) : then_(then), now_(now) {}

  Baseline run() && {
    compare_settings();
    std::map<std::string, const CaseResult*> earlier;
    for (const CaseResult& result : then_.cases) earlier[result.id] = &result;
    for (const CaseResult& result : now_.cases) {
      if (now_.interrupted && result.is_not_run()) continue;
      if (const auto was = earlier.find(result.id); was != earlier.end()) {
        compare_case(*was->second, result);
      } else if (result.verdict == Verdict::fail) {
        regress(result.id, "it fails, and the baseline does not have it");
      }
    }
    // A shard cannot tell a case that is gone from one that another shard has.
    if (!now_.shard && now_.obstacle.empty()) {
      for (const CaseResult& result : now_.cases) earlier.erase(result.id);
      for (const auto& [id, was] : earlier) {
        // These are drawn to fill the gaps that the others leave, so they change with them.
        if (was->family != "search" && (was->family != "paths" || !now_.whole_suite)) {
          regress(id, "the case is gone");
        }
      }
    }
    compare_means();
    std::ranges::sort(result_.regressions, {},
                      [](const Regression& r) { return std::tie(r.id, r.message); });

    result_.missing_evidence = now_.missing_evidence(result_.known);
    result_.verdict = result_.missing_evidence.empty() ? Verdict::pass : Verdict::undecided;
    if (!result_.regressions.empty()) result_.verdict = Verdict::fail;
    return std::move(result_);
  }

 private:
  void regress(std::string id, std::string message) {
    result_.regressions.push_back({std::move(id), std::move(message)});
  }

  void compare_settings() {
    if (!admits(then_.profile, now_.profile)) {
      regress("", fmt::format("the profile was loosened from {} to {}", name_of(then_.profile),
                              name_of(now_.profile)));
    }
    if (then_.sanitizer == true && now_.sanitizer == false) {
      regress("", "the sanitizer was turned off");
    }
  }

  void compare_case(const CaseResult& then, const CaseResult& now) {
    std::optional<std::string> worse = worse_verdict(then, now);
    // The id of a generated case fixes its problem, but that of a file does not.
    if (problem_json(then.problem) != problem_json(now.problem)) {
      worse = "its shape or options are not the baseline's";
    }
    if (!now.sampled_rows.empty() &&
        (then.sampled_rows.empty() || now.sampled_rows.size() < then.sampled_rows.size())) {
      worse = "fewer of its rows are judged";
    }
    if (!worse) worse = compare_tensors(then, now);

    if (worse) {
      regress(now.id, std::move(*worse));
    } else if (now.is_accepted()) {
      if (!then.is_accepted()) result_.fixed.insert(now.id);
    } else if (!now.is_not_run() && now.verdict != Verdict::unsupported) {
      result_.known.insert(now.id);
    }
  }

  std::optional<std::string> compare_tensors(const CaseResult& then, const CaseResult& now) {
    for (const TensorResult& was : then.tensors) {
      const TensorResult* is = find(now, was.output);
      if (is == nullptr) return fmt::format("{} is no longer judged", symbol_of(was.output));
      // Each profile has its own bounds.
      if (then_.profile != now_.profile) continue;
      if (auto grown = growth(was, *is, dtype_of(now.problem, was.output))) return grown;
      const bool has_rms = was.rms_ratio && is->rms_ratio;
      const double change = has_rms ? std::log(*is->rms_ratio / *was.rms_ratio)
                                    : std::log(is->worst_ratio / was.worst_ratio);
      // LSE's error is that of one float32 logarithm, which each device approximates its own way.
      if (std::isfinite(change) && is->sight == Sight::sighted && was.output != Operand::lse) {
        changes_[{now.problem.dtype, was.output}].push_back(change);
      }
    }
    return std::nullopt;
  }

  void compare_means() {
    for (const auto& [what, logs] : changes_) {
      const double mean = std::exp(std::reduce(logs.begin(), logs.end()) / double(logs.size()));
      if (std::ssize(logs) < kLeastCases || mean <= kMeanGrowth) continue;
      regress("",
              fmt::format(
                  "the error of {} in {} is {:.2f} times the baseline's, on average over {} cases",
                  symbol_of(what.second), name_of(what.first), mean, logs.size()));
    }
  }

  const Report& then_;
  const Report& now_;
  Baseline result_;
  std::map<std::pair<DType, Operand>, std::vector<double>> changes_;  // logarithms
};

}  // namespace

void check_comparable(const Report& then, const Report& now) {
  if (then.interrupted) throw InputError("the baseline is of a run that was interrupted");
  if (then.cases.empty()) throw InputError("the baseline has no cases: {}", then.obstacle);
  if (then.seed != now.seed) {
    throw InputError("the baseline has seed {} and this run {}, so their inputs differ", then.seed,
                     now.seed);
  }
  if (const auto& part = then.shard;
      part && (!now.shard || now.shard->index != part->index || now.shard->count != part->count)) {
    throw InputError("the baseline is only shard {}/{}; merge the shards with `attncheck report`",
                     part->index, part->count);
  }
}

Baseline compare_with_baseline(const Report& then, const Report& now) {
  return Comparer(then, now).run();
}

}  // namespace attncheck
