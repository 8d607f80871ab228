#include "gate/run/diagnose.hpp"

#include <fmt/format.h>

#include "gate/judge/profiles.hpp"
#include "gate/run/causes.hpp"
#include "gate/run/earlier_calls.hpp"
#include "gate/run/neighbours.hpp"
#include "gate/run/shrinking.hpp"
#include "results/failure_groups.hpp"
#include "support/in_turns.hpp"

namespace attncheck {
namespace {

// Each search for a trigger runs up to a hundred cases, and each for a cause hundreds of models.
constexpr std::size_t kMostTriggers = 12;
constexpr std::size_t kMostFurtherSearches = 6;
constexpr std::size_t kMostFellows = 4;

// So many failures are tried in a fresh subject, which may take seconds to open.
constexpr std::size_t kMostTriedAfresh = 3;

// Two groups are one if this share of the cases that meet their joint trigger fail.
constexpr double kLeastFailing = 0.75;

// An error of this many times its bound shows in any neighbour that has the fault.
constexpr double kGross = 4;

// With no more, many faults give the same numbers.
constexpr Index kFewKeys = 16;

/// The suspect cases: the first of each family, then the second, and so on.
std::vector<std::size_t> choose_suspects(std::span<const RunCase> cases) {
  std::vector<std::size_t> suspects;
  for (std::size_t n = 0; n < cases.size(); ++n) {
    const CaseResult& result = cases[n].result;
    // The explanations are of whole problems.
    if (result.is_suspect() && result.sampled_rows.empty()) suspects.push_back(n);
  }
  return in_turns(std::move(suspects), [&](std::size_t n) { return cases[n].result.family; });
}

/// Failures with one trigger. The first is the one whose neighbours were tried.
struct Group {
  std::vector<std::size_t> members;
  Trigger trigger;
};

class Diagnoser {
 public:
  Diagnoser(std::span<RunCase> cases, Jobs& jobs, const RunOptions& options)
      : cases_(cases), jobs_(jobs), options_(options), left_(choose_suspects(cases)) {
    for (const RunCase& c : cases) {
      met_.push_back(c.test.generated ? conditions_of(*c.test.generated) : Conditions{});
    }
    suspects_ = left_;
    std::map<std::size_t, std::size_t> turn;
    for (const std::size_t n : left_) turn.emplace(n, turn.size());
    const auto rank = [&](std::size_t n) {
      const CaseResult& r = result(n);
      const bool is_slight = std::ranges::all_of(r.findings, is_about_rounding, &Finding::check) &&
                             r.worst_ratio() < kGross;
      return std::tuple(r.verdict != Verdict::fail, is_slight, r.problem.keys <= kFewKeys,
                        !r.id.ends_with("/normal"), turn.at(n));
    };
    std::ranges::sort(left_, {}, rank);
  }

  void run() && {
    while (!left_.empty() && examined_ < kMostTriggers && order_dependent_ < kMostTriedAfresh) {
      examine(take_examples());
      match_known_causes();
      std::erase_if(left_, [&](std::size_t n) { return join_a_group(n); });
    }
    search_further();
    drop_lesser_rivals();
    for (const Group& group : groups_) {
      const std::vector<std::string> names = names_of(group.trigger.conditions());
      for (const std::size_t n : group.members) result(n).diagnosis.trigger = names;
    }
    for (const std::size_t n : suspects_) drop_contradicted_profile(result(n).diagnosis);
  }

 private:
  CaseResult& result(std::size_t n) { return cases_[n].result; }

  /// A diagnosis that breaks off takes nothing from the verdict.
  void for_each(const std::vector<std::size_t>& numbers, std::string_view what,
                const std::function<void(std::size_t i, RunCase&, Subject&)>& step) {
    jobs_.for_each(numbers.size(), what, [&](std::size_t i, const GetSubject& subject) {
      RunCase& c = cases_[numbers[i]];
      try {
        step(i, c, subject());
      } catch (const std::exception& error) {
        c.result.notes.push_back(fmt::format("the diagnosis broke off: {}", error.what()));
      }
    });
  }

  /// One failure for each way of failing, of those that no group has.
  std::vector<std::size_t> take_examples() {
    std::set<std::string> ways;
    std::vector<std::size_t> examples;
    std::erase_if(left_, [&](std::size_t n) {
      const bool is_taken =
          ways.size() < kMostTriggers - examined_ && ways.insert(way_of_failing(result(n))).second;
      if (is_taken) examples.push_back(n);
      return is_taken;
    });
    return examples;
  }

  void examine(const std::vector<std::size_t>& examples) {
    std::vector<std::optional<Trigger>> triggers(examples.size());
    std::vector<std::vector<Explanation>> found(examples.size());
    for_each(examples, "failures diagnosed", [&](std::size_t i, RunCase& c, Subject& subject) {
      Diagnosis& diagnosis = c.result.diagnosis;
      if (examined_ + i < kMostTriedAfresh || order_dependent_ > 0) {
        diagnosis.depends_on_earlier_calls =
            depends_on_earlier_calls(cases_, examples[i], subject, jobs_, options_);
        if (diagnosis.depends_on_earlier_calls) return;
      }
      const std::optional<Case>& generated = c.test.generated;
      if (generated) triggers[i] = try_neighbours(*generated, c.result, subject, options_);
      found[i] = search_for_causes(c.test, context_of(examples[i], triggers[i].value_or(Trigger{})),
                                   subject, options_, c.result);
      if (!generated || c.result.verdict != Verdict::fail) return;
      diagnosis.shrunk = shrink_failure(*generated, subject, options_, c.result, options_.failures);
    });
    examined_ += examples.size();
    for (std::size_t i = 0; i < examples.size(); ++i) {
      order_dependent_ += std::size_t(result(examples[i]).diagnosis.depends_on_earlier_calls);
      learn(found[i]);
      if (auto& trigger = triggers[i]) add_group({{examples[i]}, std::move(*trigger)});
    }
  }

  /// A few other failures that are like this one, and whose cases are admitted.
  std::vector<Case> fellows_of(std::size_t n, const std::function<bool(std::size_t)>& admits) {
    std::vector<Case> fellows;
    for (const std::size_t other : suspects_) {
      const std::optional<Case>& c = cases_[other].test.generated;
      if (fellows.size() == kMostFellows) break;
      if (c && other != n && admits(other) && fail_alike(n, other)) fellows.push_back(*c);
    }
    return fellows;
  }

  /// A hard pattern may fail for a reason of its own, so those serve only for want of others.
  Context context_of(std::size_t n, const Trigger& trigger) {
    const Conditions conditions = trigger.conditions();
    const auto is_plain = [&](std::size_t m) { return result(m).id.ends_with("/normal"); };
    const auto is_inside = [&](std::size_t m) { return includes(met_[m], conditions); };
    std::vector<Case> others = fellows_of(n, is_plain);
    if (others.empty()) others = fellows_of(n, is_inside);
    return {trigger, fellows_of(n, [&](std::size_t m) { return is_plain(m) && is_inside(m); }),
            std::move(others)};
  }

  /// Of two causes that one case cannot tell apart, the run may show that one explains no more than
  /// a part of what the other does.
  void drop_lesser_rivals() {
    std::map<std::string, std::set<std::size_t>> reproduced;
    for (const std::size_t n : suspects_) {
      for (const Cause& cause : result(n).diagnosis.causes) reproduced[cause.name].insert(n);
    }
    const auto is_lesser = [&](const Cause& cause) {
      const std::set<std::size_t>& own = reproduced.at(cause.name);
      return std::ranges::any_of(reproduced, [&](const auto& other) {
        return other.second.size() > own.size() && std::ranges::includes(other.second, own);
      });
    };
    for (const std::size_t n : suspects_) std::erase_if(result(n).diagnosis.causes, is_lesser);
  }

  void learn(const std::vector<Explanation>& found) {
    for (const Explanation& e : found) {
      if (std::ranges::count(known_, e) == 0) known_.push_back(e);
    }
  }

  /// The failures of which no cause is known, and whose cause may be looked for.
  std::vector<std::size_t> unexplained() {
    std::vector<std::size_t> numbers = suspects_;
    std::erase_if(numbers, [&](std::size_t n) {
      const Diagnosis& diagnosis = result(n).diagnosis;
      return !diagnosis.causes.empty() || diagnosis.searched || diagnosis.depends_on_earlier_calls;
    });
    return numbers;
  }

  void match_known_causes() {
    const std::vector<Explanation> fresh(known_.begin() + Index(matched_), known_.end());
    matched_ = known_.size();
    if (fresh.empty()) return;
    for_each(unexplained(), "more failures compared",
             [&](std::size_t, RunCase& c, Subject& subject) {
               match_causes(c.test, subject, options_, fresh, c.result);
             });
  }

  /// A group may hold a second fault, or its first case may have told too little.
  void search_further() {
    std::vector<std::size_t> numbers = unexplained();
    std::erase_if(numbers, [&](std::size_t n) { return group_of(n) == groups_.end(); });
    numbers.resize(std::min(numbers.size(), kMostFurtherSearches));
    std::vector<std::vector<Explanation>> found(numbers.size());
    for_each(numbers, "more failures diagnosed", [&](std::size_t i, RunCase& c, Subject& subject) {
      found[i] = search_for_causes(c.test, context_of(numbers[i], group_of(numbers[i])->trigger),
                                   subject, options_, c.result);
    });
    for (const std::vector<Explanation>& some : found) learn(some);
    match_known_causes();
  }

  std::vector<Group>::iterator group_of(std::size_t n) {
    return std::ranges::find_if(
        groups_, [n](const Group& g) { return std::ranges::count(g.members, n) > 0; });
  }

  /// Whether two failures have the same cause or the same rounding; nothing if that is not known.
  std::optional<bool> have_same_reason(std::size_t a, std::size_t b) {
    const Diagnosis& x = result(a).diagnosis;
    const Diagnosis& y = result(b).diagnosis;
    if (!x.causes.empty() && !y.causes.empty()) {
      return std::ranges::find_first_of(x.causes, y.causes, {}, &Cause::name, &Cause::name) !=
             x.causes.end();
    }
    return !x.rounding.empty() && x.rounding == y.rounding ? std::optional(true) : std::nullopt;
  }

  bool fail_alike(std::size_t a, std::size_t b) {
    return way_of_failing(result(a)) == way_of_failing(result(b));
  }

  bool join_a_group(std::size_t n) {
    if (!cases_[n].test.generated) return false;
    auto group = std::ranges::find_if(groups_, [&](const Group& g) {
      return fail_alike(n, g.members[0]) && have_same_reason(n, g.members[0]) != false &&
             includes(met_[n], g.trigger.conditions());
    });
    // Where a fault is slight, some neighbours pass by chance, and the trigger is too narrow.
    if (group == groups_.end()) {
      group = std::ranges::find_if(groups_, [&](const Group& g) {
        return fail_alike(n, g.members[0]) && have_same_reason(n, g.members[0]) == true;
      });
    }
    if (group == groups_.end()) return false;
    group->members.push_back(n);
    group->trigger.shared &= met_[n];
    return true;
  }

  bool mostly_fail(const Conditions& conditions) {
    double inside = 0;
    double failing = 0;
    for (std::size_t n = 0; n < cases_.size(); ++n) {
      if (!includes(met_[n], conditions)) continue;
      ++inside;
      failing += double(result(n).is_suspect());
    }
    return failing >= kLeastFailing * inside;
  }

  void add_group(Group added) {
    for (Group& group : groups_) {
      if (!fail_alike(added.members[0], group.members[0])) continue;
      Trigger joint = group.trigger;
      joint.join(added.trigger);
      const std::optional<bool> is_one = have_same_reason(added.members[0], group.members[0]);
      if (!(is_one ? *is_one : mostly_fail(joint.conditions()))) continue;
      group.members.push_back(added.members[0]);
      group.trigger = std::move(joint);
      return;
    }
    groups_.push_back(std::move(added));
  }

  std::span<RunCase> cases_;
  Jobs& jobs_;
  const RunOptions& options_;
  std::vector<std::size_t> left_;  // the suspects that are in no group, the best example first
  std::vector<std::size_t> suspects_;
  std::vector<Conditions> met_;  // by each case
  std::vector<Group> groups_;
  std::vector<Explanation> known_;
  std::size_t matched_ = 0;  // of those, the ones that every failure has been compared with
  std::size_t examined_ = 0;
  std::size_t order_dependent_ = 0;
};

}  // namespace

void diagnose(std::span<RunCase> cases, Jobs& jobs, const RunOptions& options) {
  if (!choose_suspects(cases).empty()) Diagnoser(cases, jobs, options).run();
}

}  // namespace attncheck
