#include "cases/suites.hpp"

#include <fnmatch.h>

#include <cmath>
#include <iterator>
#include <set>
#include <sstream>

#include "cases/case_finder.hpp"
#include "cases/pairwise.hpp"
#include "cases/patterns.hpp"
#include "cases/traits.hpp"
#include "cases/tuning.hpp"
#include "support/errors.hpp"

namespace attncheck {
namespace {

std::vector<std::string> words(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return {std::istream_iterator<std::string>(stream), {}};
}

/// Keeps the first case of each id: fitting makes many alike.
class CaseList {
 public:
  void add(const Case& c) {
    if (ids_.insert(c.id()).second) cases_.push_back(c);
  }
  [[nodiscard]] const std::vector<Case>& cases() const { return cases_; }
  std::vector<Case> take() && { return std::move(cases_); }

 private:
  std::set<std::string> ids_;
  std::vector<Case> cases_;
};

/// A family that lists no head sizes takes the subject's: its pairs if the family is for those, and
/// otherwise the rest. Either way it takes all if that would leave none.
std::vector<HeadSize> head_sizes_for(const Family& family, const Capabilities& subject) {
  if (!family.head_sizes.empty()) return family.head_sizes;
  std::vector<HeadSize> sizes = subject.head_sizes;
  std::erase_if(sizes, [&](HeadSize size) {
    return size.is_square() == (family.needs == Feature::value_size);
  });
  return sizes.empty() ? subject.head_sizes : sizes;
}

/// Fits a case, and gives it a pattern that its types can hold.
Case fitted(Case c, const Capabilities& subject) {
  if (c.problem.packed()) c.problem.batch = 1;
  static_cast<Setup&>(c) = fit(c, subject);
  if (Problem& p = c.problem; p.has_wide_q()) {  // nothing is trained in such types
    p.dropout = 0;
    p.bias_gradient = p.sink_gradient = false;
  }
  if (c.problem.quantised()) c.pattern = pattern_for_fp8(c);
  return c;
}

void add_family(const Family& family, const std::vector<Types>& types, const Capabilities& subject,
                CaseList& list) {
  if (types.empty()) return;
  const std::vector<HeadSize> head_sizes = head_sizes_for(family, subject);
  const std::vector<std::string> patterns = words(family.patterns);
  std::vector<std::vector<std::string>> axes;
  std::vector<std::size_t> sizes;
  for (const std::string_view axis : family.axes) {
    axes.push_back(words(axis));
    sizes.push_back(axes.back().size());
  }
  const std::size_t n = axes.size();
  // There may be six kinds of FP8, so beyond two they take turns.
  const std::size_t crossed =
      types.front().quantised() ? std::min<std::size_t>(types.size(), 2) : types.size();
  sizes.insert(sizes.end(), {patterns.size(), head_sizes.size(), crossed});
  std::vector<std::size_t> turns(crossed);

  for (const std::vector<std::size_t>& row : pairwise(sizes)) {
    Case c;
    c.family = family.name;
    c.pattern = patterns[row[n]];
    set_head_size(c.problem, head_sizes[row[n + 1]]);
    set_types(c.problem, types[(row[n + 2] + crossed * turns[row[n + 2]]++) % types.size()],
              subject);
    for (std::size_t axis = 0; axis < n; ++axis) {
      if (axes[axis][row[axis]] != ".") apply_tokens(c, axes[axis][row[axis]]);
    }
    list.add(fitted(c, subject));
  }
}

/// FP8 has kernels of its own, so a family is tried in those types apart from the others. It is
/// left out there if it is about values that FP8 cannot hold, or about training.
void add_family(const Family& family, const Capabilities& subject, CaseList& list) {
  const bool merges = subject.has(Feature::merge);
  if (family.needs ? !subject.has(*family.needs) : merges) return;
  std::vector<Types> wide;
  std::vector<Types> quantised;
  for (const Types& types : types_of(subject)) {
    (types.quantised() ? quantised : wide).push_back(types);
  }
  if (family.needs != Feature::descales) add_family(family, wide, subject, list);

  const bool trains = family.needs == Feature::dropout || family.needs == Feature::bias_gradient ||
                      family.needs == Feature::sink_gradient;
  if (!trains && std::ranges::count(words(family.patterns), "normal") > 0) {
    add_family(family, quantised, subject, list);
  }
}

/// A small case for each entry of the subject's lists: its head sizes, windows and so on.
std::vector<Case> cases_for_lists(const Capabilities& subject) {
  const Limits& limits = subject.limits;
  const std::vector<Types> types = types_of(subject);
  std::vector<Case> cases;
  const auto add = [&]() -> Problem& {
    Case& c = cases.emplace_back(parse_case("declared/fp16/d64/q17-k33-h2/normal"));
    set_types(c.problem, types[cases.size() % types.size()], subject);
    if (subject.has(Feature::merge)) c.problem.keys = 3;
    return c.problem;
  };
  for (const HeadSize size : subject.head_sizes) {
    if (!subject.assumed.contains(head_size_trait(size))) set_head_size(add(), size);
  }
  for (const Index heads : limits.head_counts) {
    Problem& p = add();
    p.heads = p.kv_heads = heads;
    while (!limits.allows_heads(heads, p.group()) || heads % p.kv_heads != 0) --p.kv_heads;
  }
  for (const Index group : limits.group_sizes) add().heads = 2 * group;
  for (const Window& window : limits.windows) {
    Problem& p = add();
    p.window = window;
    p.causal = fit({p}, subject).problem.causal;
    lengthen_past_window(p);
  }
  for (const Index rows : limits.page_sizes) {
    Problem& p = add();
    p.cache.page = rows;
    p.keys += rows;
  }
  for (const Index parts : limits.part_counts) add().keys = parts;
  for (Case& c : cases) c = fitted(c, subject);
  return cases;
}

/// Adds those of the cases that exercise something which the list does not yet.
void add_if_new(const std::vector<Case>& cases, const Capabilities& subject, CaseList& list) {
  std::set<std::string> seen;
  for (const Case& c : list.cases()) {
    // Other patterns may be beyond any bound, and a feature may have kernels of its own.
    std::set<std::string> features = declinable_traits_of(c.problem);
    features.erase(trait_of(Feature::varlen));
    if (c.pattern == "normal" && features.empty()) seen.merge(traits_of(c));
  }
  const std::vector<std::string> declared = declared_traits(subject);
  for (const Case& c : cases) {
    std::set<std::string> traits = traits_of(c);
    const auto is_new = [&](const std::string& t) {
      return traits.contains(t) && !seen.contains(t);
    };
    if (std::ranges::none_of(declared, is_new)) continue;
    list.add(c);
    seen.merge(traits);
  }
}

/// The other `huge` cases have the scale of head size 64. That is a power of two, which hides how a
/// kernel rounds it into the scores.
Case huge_with_inexact_scale(const Capabilities& subject) {
  Case c = parse_case("huge/bf16/d128/q40-k40-br/huge-scores");
  const auto is_inexact = [](HeadSize size) {
    return std::exp2(std::logb(default_scale(size.qk))) != default_scale(size.qk);
  };
  const auto size = std::ranges::find_if(subject.head_sizes, is_inexact);
  if (std::ranges::count(subject.head_sizes, HeadSize(128)) == 0 &&
      size != subject.head_sizes.end()) {
    set_head_size(c.problem, *size);
  }
  c.problem.scale = 0.1;
  static_cast<Setup&>(c) = fit(c, subject);
  return c;
}

bool is_glob(const std::string& text) {
  return text.find_first_of("*?[") != std::string::npos;
}

}  // namespace

std::vector<Case> make_suite(Suite suite, const Capabilities& subject) {
  CaseList list;
  std::vector<Case> paths;
  for (const Suite part : kSuites) {
    if (part > suite) break;
    for (const Family& family : all_families()) {
      if (family.suite == part) add_family(family, subject, list);
    }
    if (part == Suite::ci && !subject.has(Feature::merge)) {
      paths = cases_for_paths(list.cases(), subject);
    }
    if (part != Suite::smoke) continue;
    const Case huge = huge_with_inexact_scale(subject);
    if (!huge.problem.quantised() && !huge.problem.is_merge()) list.add(huge);
    add_if_new(cases_for_lists(subject), subject, list);
  }
  std::vector<Case> cases = std::move(list).take();
  spread_configurations(subject, cases);
  std::ranges::move(paths, std::back_inserter(cases));  // they have their own configurations
  return cases;
}

std::vector<Case> select_cases(Suite suite, const Capabilities& subject,
                               const std::vector<std::string>& globs, Profile profile) {
  std::vector<Case> all;
  if (globs.empty() || std::ranges::any_of(globs, is_glob)) all = make_suite(suite, subject);
  std::erase_if(all, [&](const Case& c) { return is_beyond(c, profile); });
  return select_from(std::move(all), globs, fmt::format("the {} suite", name_of(suite)));
}

std::vector<Case> select_from(std::vector<Case> all, const std::vector<std::string>& globs,
                              std::string_view what) {
  if (globs.empty()) return all;

  CaseList list;
  for (const std::string& glob : globs) {
    if (!is_glob(glob)) {
      list.add(parse_case(glob));
      continue;
    }
    bool matched = false;
    for (const Case& c : all) {
      if (fnmatch(glob.c_str(), c.id().c_str(), 0) != 0) continue;
      matched = true;
      list.add(c);
    }
    if (!matched) {
      throw InputError("no case of {} matches '{}'; one id is {}", what, glob, all.at(0).id());
    }
  }
  return std::move(list).take();
}

}  // namespace attncheck
