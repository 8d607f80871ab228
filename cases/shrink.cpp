#include "cases/shrink.hpp"

#include <set>

#include "cases/factors.hpp"
#include "cases/patterns.hpp"

namespace attncheck {
namespace {

void set_lengths(Problem& p, Index queries, Index keys) {
  if (p.packed()) p.seqused_k.clear();
  p.cu_seqlens_q.clear();
  p.cu_seqlens_k.clear();
  keys = std::max<Index>(keys, 1);
  for (Index& used : p.seqused_k) used = ceil_div(used * keys, std::max<Index>(p.keys, 1));
  p.queries = std::max<Index>(queries, 1);
  p.keys = keys;
}

/// Takes the lengths to these many quarters of what they are.
template <int Queries, int Keys>
void shorten(Case& c) {
  Problem& p = c.problem;
  if (!p.packed()) set_lengths(p, p.queries * Queries / 4, p.keys * Keys / 4);
}

void unpack(Case& c) {
  Problem& p = c.problem;
  if (p.packed()) {
    set_lengths(p, longest_sequence(p.cu_seqlens_q), longest_sequence(p.cu_seqlens_k));
  }
}

void halve_head_size(Case& c) {
  Problem& p = c.problem;
  resize_head(p, {std::max<Index>(p.head_size / 2, 1), std::max<Index>(p.value_size / 2, 1)});
}

void halve_kv_heads(Case& c) {
  Problem& p = c.problem;
  const Index group = p.group();
  p.kv_heads = ceil_div(p.kv_heads, 2);
  p.heads = p.kv_heads * group;
}

void halve_group(Case& c) {
  c.problem.heads = c.problem.kv_heads * ceil_div(c.problem.group(), 2);
}

/// Keeps the first half of a batch, or with `Later` the second.
template <bool Later>
void halve_batch(Case& c) {
  Problem& p = c.problem;
  if (p.batch == 1) return;
  if (Later && !p.seqused_k.empty()) {
    p.seqused_k.erase(p.seqused_k.begin(), p.seqused_k.end() - p.batch / 2);
  }
  p.batch /= 2;
  if (!p.seqused_k.empty()) p.seqused_k.resize(p.batch);
}

/// The steps that make a case simpler. Those that save most time come first.
std::vector<Edit> simplifications() {
  std::vector<Edit> edits{
      [](Case& c) { c.placement = {}; },
      halve_batch<false>,
      halve_batch<true>,
      [](Case& c) { c.problem.heads = c.problem.kv_heads = 1; },
      [](Case& c) { c.problem.heads = c.problem.kv_heads = std::min<Index>(c.problem.heads, 2); },
      halve_kv_heads,
      halve_group,
      unpack,
      [](Case& c) { c.problem.seqused_k.clear(); },
      [](Case& c) { c.problem.mask.reset(); },
      [](Case& c) { c.problem.bias.reset(); },
      [](Case& c) { c.hide.clear(); },
      [](Case& c) { c.problem.value_size = c.problem.head_size; }};
  std::vector<Option> options(all_options().begin(), all_options().end());
  std::ranges::sort(options, {}, &Option::drop_order);
  for (const Option& option : options) {
    edits.emplace_back([option](Case& c) { option.drop(c.problem); });
  }
  edits.insert(edits.end(),
               {[](Case& c) { c.pattern = "normal"; }, shorten<0, 4>, shorten<2, 2>, shorten<2, 4>,
                shorten<4, 2>, shorten<3, 4>, shorten<4, 3>, halve_head_size});
  return edits;
}

}  // namespace

Case shrink(Case c, const Capabilities& subject, int budget,
            const std::function<bool(const Case&)>& fails) {
  std::set<std::string> tried{c.id()};
  const auto improves = [&](const Edit& edit) {
    const std::optional<Case> next = edited(c, edit, subject);
    if (!next || !tried.insert(next->id()).second || budget-- <= 0 || !fails(*next)) return false;
    c = *next;
    return true;
  };
  for (bool progress = true; progress;) {
    progress = false;
    for (const Edit& edit : simplifications()) {
      while (improves(edit)) progress = true;
    }
  }
  return c;
}

std::vector<Case> at_other_lengths(const Case& c, const Capabilities& subject) {
  std::vector<Case> all;
  const auto add = [&](Index queries, Index keys, const std::string& pattern) {
    const auto resize = [&](Case& other) {
      set_lengths(other.problem, queries, keys);
      other.pattern = pattern;
    };
    if (std::optional<Case> fitted = edited(c, resize, subject)) all.push_back(std::move(*fitted));
  };
  if (c.problem.is_merge()) {
    add(9, 2, c.pattern);
    add(5, 7, "normal");
    add(2, 200, "normal");
    return all;
  }
  add(45, 203, c.pattern);
  add(150, 77, "normal");
  add(128, 256, "normal");
  // On such scores several faults give the same zeros or NaN.
  if (pattern_named(c.pattern).scores != Scores::ordinary) {
    add(20, 64, "low-scores");
    add(20, 64, "shifted");
  }
  // An overflow, unlike a finite stand-in for -inf, comes with either sign.
  if (c.pattern == "very-low-scores") add(20, 64, "very-high-scores");
  if (c.problem.head_size != c.problem.value_size) {
    const auto square = [](Case& other) { other.problem.value_size = other.problem.head_size; };
    const std::optional<Case> fitted = edited(c, square, subject);
    if (fitted && head_size_of(fitted->problem).is_square()) all.push_back(*fitted);
  }
  return all;
}

}  // namespace attncheck
