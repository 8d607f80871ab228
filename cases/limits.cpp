#include "cases/limits.hpp"

#include "oracle/options.hpp"
#include "support/errors.hpp"

namespace attncheck {
namespace {

// A suite has a case with each count of heads and each window, and these keep it affordable.
constexpr Index kMostHeads = 256;
constexpr Index kLongestWindow = 8192;
constexpr Index kLargestPage = 4096;
constexpr Index kMostParts = 1024;

bool allows(const std::vector<Index>& list, Index value) {
  return list.empty() || std::ranges::count(list, value) > 0;
}

void check_range(std::string_view what, Index value, Index least, Index most) {
  if (least <= value && value <= most) return;
  throw InputError("{} must be {} to {}, not {}", what, least, most, value);
}

}  // namespace

bool Limits::allows_heads(Index heads, Index group) const {
  return heads % group == 0 && allows(head_counts, heads) && allows(group_sizes, group);
}

void validate(const Limits& limits) {
  check_range("max_queries", limits.max_queries, 0, INT32_MAX);
  check_range("max_keys", limits.max_keys, 0, INT32_MAX);
  for (const Index heads : limits.head_counts) check_range("a head count", heads, 1, kMostHeads);
  for (const Index group : limits.group_sizes) check_range("a group size", group, 1, kMostHeads);
  for (const Index rows : limits.page_sizes) check_range("a page size", rows, 1, kLargestPage);
  for (const Index parts : limits.part_counts) {
    check_range("a count of parts", parts, 1, kMostParts);
  }
  for (const Window& window : limits.windows) {
    for (const Index side : {window.left, window.right}) {
      check_range("a side of a window", side, -1, kLongestWindow);
    }
    if (!window.limited()) throw InputError("(-1, -1) is no window, so it cannot be listed as one");
  }
  if (limits.left_windows && limits.symmetric_windows) {
    throw InputError("windows cannot be both on the left only and symmetric");
  }
  if (limits.head_counts.empty() || limits.group_sizes.empty()) return;
  for (const Index heads : limits.head_counts) {
    if (std::ranges::none_of(limits.group_sizes, [&](Index group) { return heads % group == 0; })) {
      throw InputError("no declared group size divides the head count {}", heads);
    }
  }
  for (const Index group : limits.group_sizes) {
    if (std::ranges::none_of(limits.head_counts, [&](Index heads) { return heads % group == 0; })) {
      throw InputError("the group size {} divides no declared head count", group);
    }
  }
}

bool has_empty_rows(const Problem& p) {
  return any_query(
      p, [&](Index b, Index i) { return p.visible_keys({.batch = b, .row = i}).empty(); });
}

void fit_heads(Problem& p, const Limits& limits, bool takes_grouped_heads) {
  if (limits.allows_heads(p.heads, p.group())) return;
  // The group matters most, and then the number of groups, which a wrong index into K needs.
  const auto distance = [asked = p.group(), groups = p.kv_heads](Index heads, Index group) {
    return std::pair(std::abs(group - asked), std::abs(heads / group - groups));
  };
  std::optional<std::pair<Index, Index>> best;
  for (Index heads = 1; heads <= kMostHeads; ++heads) {
    for (Index group = 1; group <= (takes_grouped_heads ? heads : 1); ++group) {
      if (!limits.allows_heads(heads, group)) continue;
      if (!best || distance(heads, group) < distance(best->first, best->second)) {
        best = {heads, group};
      }
    }
  }
  const auto [heads, group] = best.value();
  p.heads = heads;
  p.kv_heads = heads / group;
  if (!p.alibi_slopes.empty()) p.alibi_slopes = standard_slopes(p);
}

Window fit_window(Window window, const Limits& limits) {
  if (!limits.windows.empty()) {
    return std::ranges::min(limits.windows, {}, [&](const Window& other) {
      return std::abs(other.left - window.left) + std::abs(other.right - window.right);
    });
  }
  const Index side = window.left >= 0 ? window.left : window.right;
  if (limits.symmetric_windows) return {side, side};
  return limits.left_windows ? Window{side, -1} : window;
}

void lengthen_past_window(Problem& p) {
  constexpr Index kHiddenKeys = 20;
  if (p.packed() || std::max(p.window.left, p.window.right) > kLongestWindow) return;
  const Index side = p.window.left >= 0 ? p.window.left : p.window.right;
  p.keys = std::max(p.keys, side + kHiddenKeys);
  // Only under bottom-right alignment is there a query at the last key, however few there are.
  if (p.causal == Causal::top_left || p.window.left < 0) {
    p.queries = std::max(p.queries, side + kHiddenKeys);
  }
}

}  // namespace attncheck
