#include "cases/case_finder.hpp"

#include "cases/patterns.hpp"
#include "cases/sequences.hpp"

namespace attncheck {
namespace {

// In the milliseconds of cost_of(). The last stands for what any case costs besides: a kernel to
// compile, a line of the report, a test of pytest.
constexpr double kLeastBudget = 12'000;
constexpr double kMostBudget = 72'000;
constexpr double kToFinish = 12'000;  // the triples of main conditions that the budget left out
constexpr double kMostCost = 2'500;
constexpr double kOverhead = 100;

// What the family may cost, beside the cases that come before it.
constexpr double kShareOfSuite = 1.0;

// How much more a triple of main conditions is worth, with none, one or more of them on the shape.
constexpr std::array<double, 3> kMainWeights{0, 6, 40};
// And a pair of any conditions.
constexpr double kPairWeight = 100;

// The changes that are tried on each drawn case, and the draws after which it gives up.
constexpr int kSteps = 200;
constexpr int kMostDraws = 8;

// With more features at once, one hides the fault in another, or a function declines the case.
constexpr Index kMostFeatures = 4;

/// The conditions under which most faults would not show. A case that has any counts only for the
/// triples that name one.
Conditions hiding_conditions(const Conditions& met) {
  static const Conditions kAlways = conditions_named(
      {"Sk at most 16", "scores below -50,000", "scores above 50,000", "the pattern flat"});
  // Such a query sees a few keys only.
  static const Conditions kTopLeft = conditions_named({"a top-left causal mask"});
  static const Conditions kFewQueries = conditions_named({"Sq at most 16"});
  // A wrong index of a KV head shows only where there are two, which the largest groups lack.
  static const Conditions kOneKvHead = conditions_named({"one KV head"});
  static const Conditions kLargeGroup = conditions_named({"a group of 32 or more"});
  Conditions hiding = kAlways;
  if (includes(met, kFewQueries)) hiding |= kTopLeft;
  if (!includes(met, kLargeGroup)) hiding |= kOneKvHead;
  return hiding & met;
}

Index count_features(const Case& c) {
  const Problem& p = c.problem;
  const auto is_feature = [&](const Option& option) {
    return option.feature && option.feature != Feature::descales && option.is_used(p);
  };
  return std::ranges::count_if(all_options(), is_feature) + Index(p.mask.has_value()) +
         Index(p.bias.has_value());
}

}  // namespace

Triples::Triples(Crossing least) : worth_of_others_(least == Crossing::main ? 0 : 1) {
  const std::span<const Condition> all = all_conditions();
  for (std::size_t n = 0; n < all.size(); ++n) {
    counted_[n] = all[n].crossing >= least;
    main_[n] = all[n].crossing == Crossing::main;
  }
  thirds_.resize(2 * all.size() * all.size());
}

/// Calls visit(place in thirds_, the later conditions that complete a pair or triple, what each is
/// worth, and what each that is main is worth besides).
template <class Visit>
void Triples::for_each_set(const Case& c, bool backward, const Visit& visit) const {
  const std::span<const Condition> all = all_conditions();
  const Conditions met = conditions_of(c);
  const Conditions hiding = hiding_conditions(met);
  const auto visit_passes = [&](std::size_t a, std::size_t b, const Conditions& later, double worth,
                                double of_main) {
    const bool counts = hiding.none() || hiding[a] || hiding[b];
    for (std::size_t pass = 0; pass <= std::size_t(backward); ++pass) {
      visit((pass * all.size() + a) * all.size() + b, counts ? later : later & hiding, worth,
            of_main);
    }
  };
  std::vector<std::size_t> earlier;
  Conditions later = met;
  for (const std::size_t b : members_of(met)) {
    later.reset(b);
    visit_passes(b, b, later, kPairWeight * worth_of_others_, 0);
    if (!counted_[b]) continue;
    for (const std::size_t a : earlier) {
      visit_passes(
          a, b, later & counted_, worth_of_others_,
          main_[a] && main_[b] ? kMainWeights.at(int(all[a].is_shape) + int(all[b].is_shape)) : 0);
    }
    earlier.push_back(b);
  }
}

double Triples::gain(const Case& c, bool backward) const {
  double gain = 0;
  for_each_set(
      c, backward, [&](std::size_t place, const Conditions& thirds, double worth, double of_main) {
        const Conditions fresh = thirds & ~thirds_[place];
        if (fresh.any()) {
          gain += worth * double(fresh.count()) + of_main * double((fresh & main_).count());
        }
      });
  return gain;
}

void Triples::add(const Case& c, bool backward) {
  for_each_set(c, backward, [&](std::size_t place, const Conditions& thirds, double, double) {
    thirds_[place] |= thirds;
  });
}

CaseFinder::CaseFinder(const Capabilities& subject, std::string family, Crossing least,
                       std::uint64_t seed)
    : subject_(subject), family_(std::move(family)), triples_(least), random_(seed, family_) {
  Factors factors = factors_of(subject);
  factors_ = std::move(factors.others);
  factors_.insert(factors_.end(), {factors.queries, factors.keys});
  std::erase_if(factors_, [](const Factor& factor) { return factor.size() < 2; });
  first_size_ = factors_.size() - std::min<std::size_t>(factors_.size(), 5);
}

bool CaseFinder::has_backward(const Case& c) const {
  return subject_.has(Feature::backward) && !c.problem.is_forward_only();
}

void CaseFinder::note(const Case& c) {
  triples_.add(c, has_backward(c));
}

const Edit& CaseFinder::draw_level(const Factor& factor) {
  Index total = 0;
  for (const Level& level : factor) total += level.weight;
  Index left = random_.below(std::max<Index>(total, 1));
  return std::ranges::find_if(factor,
                              [&](const Level& level) { return (left -= level.weight) < 0; })
      ->set;
}

std::optional<Case> CaseFinder::change(const Case& c, const Edit& edit) const {
  std::optional<Case> changed = edited(c, edit, subject_);
  if (!changed) return changed;
  changed->family = family_;
  if (changed->problem.quantised()) changed->pattern = pattern_for_fp8(*changed);
  return changed;
}

std::optional<Case> CaseFinder::change_a_factor(const Case& c) {
  // There are few sizes beside the features, and they matter as much.
  const auto first = Index(random_.below(2) == 0 ? 0 : first_size_);
  const Factor& factor = factors_[first + random_.below(std::ssize(factors_) - first)];
  // A feature is turned on as often as off.
  const bool by_weight = &factor >= &factors_[first_size_];
  const Level& any = factor[random_.below(std::ssize(factor))];
  std::optional<Case> changed =
      change(c, by_weight || any.weight == 0 ? draw_level(factor) : any.set);
  if (!changed) return changed;
  const bool is_affordable =
      cost_of(*changed, subject_) <= std::max(kMostCost, cost_of(c, subject_));
  const bool is_plain = count_features(*changed) <= std::max(kMostFeatures, count_features(c));
  return is_affordable && is_plain ? changed : std::nullopt;
}

Case CaseFinder::draw() {
  static const Case kStart = parse_case("x/fp16/d64/q128-k256/normal");
  const auto set_every_factor = [&](Case& c) {
    set_types(c.problem, types_of(subject_).front(), subject_);
    for (const Factor& factor : factors_) draw_level(factor)(c);
  };
  // The limit rises, since a subject may take only large problems.
  for (double most = kMostCost;; most *= 1.05) {
    const std::optional<Case> c = change(kStart, set_every_factor);
    if (c && cost_of(*c, subject_) <= most && count_features(*c) <= kMostFeatures) return *c;
  }
}

std::optional<Case> CaseFinder::next() {
  const auto worth = [&](const Case& c) {
    return triples_.gain(c, has_backward(c)) / (cost_of(c, subject_) + kOverhead);
  };
  for (int draws = 0; draws < kMostDraws; ++draws) {
    Case best = draw();
    double best_worth = worth(best);
    for (int step = 0; step < kSteps; ++step) {
      std::optional<Case> other = change_a_factor(best);
      if (const double other_worth = other ? worth(*other) : -1;
          other && other_worth >= best_worth) {
        best = std::move(*other);
        best_worth = other_worth;
      }
    }
    if (best_worth == 0) continue;
    note(best);
    return best;
  }
  return std::nullopt;
}

// A fault may lie behind conditions that are not crossed, or that nobody has listed.
Case CaseFinder::further() {
  const std::optional<Case> c = random_.below(2) == 0 ? next() : std::nullopt;
  return c ? *c : near(draw());
}

Case CaseFinder::near(const Case& c) {
  Case other = c;
  other.family = family_;
  for (int step = 0; step < 4; ++step) other = change_a_factor(other).value_or(other);
  // No list of levels has every length.
  const auto nudge = [&](Case& nudged) {
    Lengths longest = longest_lengths(nudged.problem);
    Index& length = random_.below(2) == 0 ? longest.queries : longest.keys;
    length = 1 + length / 2 + random_.below(length);
    set_longest_lengths(nudged.problem, longest);
  };
  if (random_.below(2) == 0) other = change(other, nudge).value_or(other);
  note(other);
  return other;
}

std::vector<Case> cases_for_paths(const std::vector<Case>& suite, const Capabilities& subject) {
  double cost = 0;
  for (const Case& c : suite) cost += cost_of(c, subject);
  // A small declaration has a small suite, and its kernel may be a slow one.
  const double budget = std::clamp(kShareOfSuite * cost, kLeastBudget, kMostBudget);

  std::vector<Case> cases;
  double spent = 0;
  for (const auto& [least, limit] :
       {std::pair(Crossing::fine, budget), {Crossing::main, budget + kToFinish}}) {
    CaseFinder finder(subject, "paths", least, std::uint64_t(least));
    for (const Case& c : suite) finder.note(c);
    for (const Case& c : cases) finder.note(c);
    for (std::optional<Case> c; spent < limit && (c = finder.next());) {
      spent += cost_of(*c, subject);
      cases.push_back(std::move(*c));
    }
  }
  return cases;
}

}  // namespace attncheck
