// Faults that are confined to one code path: how many the suite and a search catch, and whether the
// diagnosis names them.

#include <fmt/ranges.h>

#include "cases/case_finder.hpp"
#include "cases/suites.hpp"
#include "gate/tools/audit/host.hpp"
#include "gate/tools/audit/state.hpp"

namespace attncheck {
namespace {

constexpr std::size_t kConjunctions = 1000;

// A minute of two processors, in the milliseconds of cost_of().
constexpr double kSearchBudget = 120'000;

// The changes after which conditions are taken to contradict each other.
constexpr int kMostSteps = 1500;

// They can show at any shape and with any feature: two in each pass.
constexpr std::array kGeneralFaults{Fault::last_key_dropped, Fault::wrong_scale, Fault::dq_unscaled,
                                    Fault::dk_unscaled};

struct Listed {
  Case c;
  Conditions met = conditions_of(c);
};

std::vector<Listed> listed(const std::vector<Case>& cases) {
  std::vector<Listed> all;
  all.reserve(cases.size());
  for (const Case& c : cases) all.push_back({c});
  return all;
}

/// For each quantity that a kernel can dispatch on, its conditions, whether or not the suite sets
/// out to cross them. Those that no case of this subject can meet are drawn too, and thrown back.
std::vector<std::vector<std::size_t>> conditions_by_quantity(bool of_shape) {
  std::map<std::string_view, std::vector<std::size_t>> by_name;
  for (std::size_t n = 0; n < all_conditions().size(); ++n) {
    const Condition& condition = all_conditions()[n];
    const bool is_of_call = condition.is_of_call() && condition.about != "the configuration";
    if (is_of_call && condition.is_shape == of_shape) by_name[condition.about].push_back(n);
  }
  std::vector<std::vector<std::size_t>> all;
  all.reserve(by_name.size());
  for (auto& [name, conditions] : by_name) all.push_back(std::move(conditions));
  return all;
}

/// Two or three conditions on different quantities. The first is on the shape, and each other is as
/// likely to be on the shape as on a feature.
Conditions draw_conjunction(Random& random) {
  static const auto kShapes = conditions_by_quantity(true);
  static const auto kFeatures = conditions_by_quantity(false);
  const auto size = std::size_t(2 + random.below(2));
  std::set<const std::vector<std::size_t>*> used;
  Conditions drawn;
  while (drawn.count() < size) {
    const auto& kind = used.empty() || random.below(2) == 0 ? kShapes : kFeatures;
    const std::vector<std::size_t>& quantity = kind[random.below(std::ssize(kind))];
    if (used.insert(&quantity).second) drawn.set(quantity[random.below(std::ssize(quantity))]);
  }
  return drawn;
}

/// Whether some case meets the conditions and shows the fault. It climbs to one by random changes.
bool can_show(Fault fault, const Conditions& path, const Capabilities& subject, Random& random,
              std::uint64_t seed) {
  const Factors factors = factors_of(subject);
  Factor levels = factors.queries;
  levels.insert(levels.end(), factors.keys.begin(), factors.keys.end());
  for (const Factor& factor : factors.others) {
    levels.insert(levels.end(), factor.begin(), factor.end());
  }
  const auto merit = [&](const Case& c) {
    return std::pair((conditions_of(c) & path).count(),
                     c.pattern == "normal" ? -std::max(cost_of(c, subject), 300.0) : -HUGE_VAL);
  };
  Case c = parse_case("x/fp16/d64/q70-k90-h4x2/normal");
  for (int step = 0; step < kMostSteps && merit(c).first < path.count(); ++step) {
    const std::optional<Case> other =
        edited(c, levels[random.below(std::ssize(levels))].set, subject);
    if (other && merit(*other) > merit(c)) c = *other;
  }
  return merit(c).first == path.count() && fails_with(fault, c, seed);
}

std::vector<Case> minute_of_search(const std::vector<Case>& suite, const Capabilities& subject,
                                   std::uint64_t seed) {
  CaseFinder finder(subject, "search", Crossing::none, seed);
  for (const Case& c : suite) finder.note(c);
  std::vector<Case> cases;
  double spent = 0;
  while (spent < kSearchBudget) spent += cost_of(cases.emplace_back(finder.further()), subject);
  return cases;
}

bool catches(const std::vector<Listed>& cases, Fault fault, const Conditions& path,
             std::uint64_t seed) {
  return std::ranges::any_of(cases, [&](const Listed& l) {
    return includes(l.met, path) && fails_with(fault, l.c, seed);
  });
}

/// Two conditions on the shape that a failing case meets, of those that kernels most often dispatch
/// on.
Conditions draw_path(const Case& failing, Random& random) {
  std::vector<std::size_t> met = members_of(conditions_of(failing));
  std::erase_if(met, [](std::size_t n) {
    return !all_conditions()[n].is_shape || all_conditions()[n].crossing == Crossing::none;
  });
  Conditions path;
  while (path.count() < std::min<std::size_t>(2, met.size())) {
    path.set(met[random.below(std::ssize(met))]);
  }
  return path;
}

}  // namespace

void audit_conjunctions(AuditState& state) {
  const std::uint64_t seed = state.options.seed;
  const Capabilities subject = all_capabilities();
  const std::vector<Case> cases = make_suite(state.options.suite, subject);
  const std::vector<Listed> suite = listed(cases);
  const std::vector<Listed> searched = listed(minute_of_search(cases, subject, seed));

  PathsAudit& audit = state.audit.paths.emplace(PathsAudit{.conjunctions = kConjunctions});
  for_each_with_progress(kConjunctions, "conjunctions", state.options.progress, [&](std::size_t n) {
    Random random(seed, fmt::format("conjunction {}", n));
    for (;;) {
      const Conditions path = draw_conjunction(random);
      const Fault fault = kGeneralFaults.at(random.below(kGeneralFaults.size()));
      // Whether the suite has such a case must play no part in whether it is counted.
      if (!can_show(fault, path, subject, random, seed)) continue;
      const bool by_suite = catches(suite, fault, path, seed);
      const bool by_search = !by_suite && catches(searched, fault, path, seed);
      const std::scoped_lock lock(state.mutex);
      audit.caught_by_suite += Index(by_suite);
      if (std::ranges::none_of(members_of(path), [](std::size_t m) {
            return all_conditions()[m].crossing == Crossing::none;
          })) {
        ++audit.common;
        audit.common_caught += Index(by_suite);
      }
      audit.added_by_search += Index(by_search);
      if (by_suite || by_search) return;
      audit.missed.insert(
          fmt::format("{} with {}", info_of(fault).name, fmt::join(names_of(path), ", ")));
      return;
    }
  });
}

void audit_confined(Fault fault, std::vector<Case> failing, std::uint64_t seed, FaultAudit& audit) {
  if (failing.empty()) return;
  Random random(seed, audit.name);
  const Conditions path =
      reported_trigger(fault) | draw_path(failing[random.below(std::ssize(failing))], random);
  std::erase_if(failing, [&](const Case& c) { return !includes(conditions_of(c), path); });
  audit.path = names_of(path);
  audit.confined = audit_diagnosis(fault, path, std::move(failing), seed);
}

}  // namespace attncheck
