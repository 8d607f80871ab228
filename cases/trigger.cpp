#include "cases/trigger.hpp"

#include <fmt/format.h>

#include <set>

#include "cases/sequences.hpp"
#include "oracle/merge.hpp"

namespace attncheck {
namespace {

// One neighbour may pass by chance, so a condition is taken to be needed once two have.
constexpr Index kWitnesses = 2;

// In the milliseconds of cost_of(). A case is made cheaper only down to the first, since a small
// one shows a slight fault less surely. A neighbour may always cost the second.
constexpr double kCheap = 30;
constexpr double kAffordable = 100;

std::vector<Neighbour> neighbours_of(const Case& c, const Factor& factor,
                                     const Capabilities& subject) {
  const double most = std::max(kAffordable, 2 * cost_of(c, subject));
  std::set<std::string> ids{c.id()};
  std::vector<Neighbour> all;
  for (const Level& level : factor) {
    const std::optional<Case> other = edited(c, level.set, subject);
    if (!other || cost_of(*other, subject) > most || !ids.insert(other->id()).second) continue;
    all.push_back({*other, conditions_of(*other), cost_of(*other, subject)});
  }
  return all;
}

/// The two lengths are one factor here, since conditions such as Sq > Sk are on both.
Factor both_lengths(const Factors& factors) {
  Factor both;
  for (const Level& queries : factors.queries) {
    for (const Level& keys : factors.keys) {
      both.push_back({[&](Case& c) {
        queries.set(c);
        keys.set(c);
      }});
    }
  }
  return both;
}

Index count_beyond_shape(const Conditions& met) {
  return std::ranges::count_if(members_of(met),
                               [](std::size_t n) { return !all_conditions()[n].is_shape; });
}

class TriggerSearch {
 public:
  TriggerSearch(const Case& failure, const Capabilities& subject, int budget, const Fails& fails)
      : base_{failure, conditions_of(failure), cost_of(failure, subject)},
        subject_(subject),
        budget_(budget),
        fails_(fails),
        trigger_{base_.met} {}

  /// A factor that does not matter is settled in a run or two by its most different levels. After
  /// a pass, the least different ones show just what is needed.
  void vary(const Factor& factor) {
    std::vector<Neighbour> left = neighbours_of(base_.c, factor, subject_);
    for (bool has_passed = false; budget_ > 0; --budget_) {
      std::erase_if(left, [&](const Neighbour& n) { return is_settled(n); });
      const auto next = std::ranges::min_element(left, {}, [&](const Neighbour& n) {
        const auto differences = Index(broken_by(n.met).count());
        return std::pair(has_passed ? differences : -differences, std::max(n.cost, kCheap));
      });
      if (next == left.end()) return;
      const std::optional<bool> fails = fails_(next->c);
      if (fails == true) note_failure(*next);
      if (fails == false) trigger_.passes.push_back(*next);
      if (!fails) unclear_.push_back(next->met);
      has_passed |= fails != true;
      left.erase(next);
    }
  }

  Trigger take() && { return std::move(trigger_); }

 private:
  [[nodiscard]] Conditions broken_by(const Conditions& met) const { return trigger_.shared & ~met; }

  /// Whether it would show nothing new: it breaks no condition, or all that others did.
  [[nodiscard]] bool is_settled(const Neighbour& neighbour) const {
    const Conditions broken = broken_by(neighbour.met);
    const auto foretells = [&](const Conditions& met) {
      return broken_by(met).any() && includes(broken, broken_by(met));
    };
    return broken.none() ||
           std::ranges::count_if(trigger_.passes, foretells, &Neighbour::met) >= kWitnesses ||
           std::ranges::count_if(unclear_, foretells) >= kWitnesses;
  }

  /// The later factors are varied on the simplest failure, where no feature can hide the fault.
  void note_failure(const Neighbour& neighbour) {
    trigger_.shared &= neighbour.met;
    if (count_beyond_shape(neighbour.met) < count_beyond_shape(base_.met) ||
        std::max(neighbour.cost, kCheap) < base_.cost) {
      base_ = neighbour;
    }
  }

  Neighbour base_;
  const Capabilities& subject_;
  int budget_;
  const Fails& fails_;
  Trigger trigger_;
  std::vector<Conditions> unclear_;
};

/// How far apart the lengths of two cases are, in factors of e.
double distance(const Case& a, const Case& b) {
  const Lengths x = longest_lengths(as_called(a.problem));
  const Lengths y = longest_lengths(as_called(b.problem));
  return std::abs(std::log(double(x.queries) / double(y.queries))) +
         std::abs(std::log(double(x.keys) / double(y.keys)));
}

}  // namespace

// Greedy, and of equals the first in the table. Then those that later ones made idle are dropped.
Conditions Trigger::conditions() const {
  const auto ruled_out = [&](const Conditions& some) {
    return std::ranges::count_if(passes,
                                 [&](const Neighbour& n) { return !includes(n.met, some); });
  };
  const Index all = ruled_out(shared);
  // A kernel does not dispatch on this one, so it is named only where those behind it will not do.
  static const Conditions kDerived = conditions_named({"rows that see no key"});
  const Conditions usable = ruled_out(shared & ~kDerived) == all ? shared & ~kDerived : shared;
  Conditions chosen;
  while (ruled_out(chosen) < all) {
    chosen.set(std::ranges::max(members_of(usable), {}, [&](std::size_t n) {
      return ruled_out(Conditions(chosen).set(n));
    }));
  }
  for (const std::size_t n : members_of(chosen)) {
    if (ruled_out(Conditions(chosen).reset(n)) == all) chosen.reset(n);
  }
  return chosen;
}

std::vector<Case> Trigger::witnesses_of(std::size_t condition) const {
  constexpr std::size_t kMost = 8;
  const Conditions needed = conditions();
  std::vector<Case> witnesses;
  for (const Neighbour& pass : passes) {
    if (witnesses.size() < kMost && (needed & ~pass.met) == Conditions{}.set(condition)) {
      witnesses.push_back(pass.c);
    }
  }
  return witnesses;
}

void Trigger::join(const Trigger& other) {
  shared &= other.shared;
  passes.insert(passes.end(), other.passes.begin(), other.passes.end());
}

Trigger find_trigger(const Case& failure, const Capabilities& subject, int budget,
                     const Fails& fails) {
  const Factors factors = factors_of(subject);
  TriggerSearch search(failure, subject, budget, fails);
  for (const Factor& factor : factors.others) search.vary(factor);
  search.vary(both_lengths(factors));
  return std::move(search).take();
}

std::vector<Case> inside_trigger(const Case& failure, const Conditions& trigger,
                                 const Capabilities& subject, std::size_t count) {
  constexpr Index kFewKeys = 16;  // with fewer, many faults give the same numbers
  if (count == 0) return {};
  const Factors factors = factors_of(subject);
  // Unit normal values tell faults apart best.
  Case base = failure;
  base.pattern = "normal";
  if (!includes(conditions_of(base), trigger)) base = failure;
  std::vector<Neighbour> left = neighbours_of(base, both_lengths(factors), subject);
  std::erase_if(left, [&](const Neighbour& n) { return !includes(n.met, trigger); });

  std::vector<Case> chosen{failure};
  while (chosen.size() <= count && !left.empty()) {
    const auto next = std::ranges::max_element(left, {}, [&](const Neighbour& n) {
      double nearest = 1;  // to be further than this is no better
      for (const Case& c : chosen) nearest = std::min(nearest, distance(c, n.c));
      const Lengths longest = longest_lengths(as_called(n.c.problem));
      return std::tuple(nearest > 0, longest.keys > kFewKeys, nearest,
                        -std::abs(std::log(n.cost / kCheap)));
    });
    chosen.push_back(next->c);
    left.erase(next);
  }
  // Where the trigger leaves no other lengths, another label gives other values.
  while (chosen.size() <= count) {
    chosen.push_back(base);
    chosen.back().family = fmt::format("{}-{}", base.family, chosen.size());
  }
  chosen.erase(chosen.begin());
  return chosen;
}

}  // namespace attncheck
