// Makes a setup fit what a subject declares.

#include "cases/capabilities.hpp"

#include <fmt/core.h>

#include <numeric>
#include <utility>

namespace attncheck {
namespace {

using Kind = Placement::Kind;

template <class T>
bool contains(const std::vector<T>& list, T item) {
  return std::ranges::find(list, item) != list.end();
}

/// The nearest length that is a multiple, and is at most `longest` unless that is 0.
Index fit_length(Index length, Index multiple, Index longest) {
  const Index rounded = round_up(std::max<Index>(length, 1), multiple);
  return longest == 0 ? rounded : std::min(rounded, longest / multiple * multiple);
}

/// `ordered` asks for no more queries than keys.
void fit_lengths(Index& queries, Index& keys, const Capabilities& subject, bool ordered) {
  const Limits& limits = subject.limits;
  if (!subject.has(Feature::unequal_lengths)) {
    const Index both = std::lcm(subject.query_multiple, subject.key_multiple);
    queries = keys = std::min(fit_length(std::max(queries, keys), both, limits.max_queries),
                              fit_length(std::max(queries, keys), both, limits.max_keys));
    return;
  }
  if (ordered && queries > keys) std::swap(queries, keys);
  queries = fit_length(queries, subject.query_multiple, limits.max_queries);
  keys =
      fit_length(ordered ? std::max(keys, queries) : keys, subject.key_multiple, limits.max_keys);
  if (ordered) queries = fit_length(queries, subject.query_multiple, keys);
}

/// An empty side of a sequence stays empty, unless the sides must be equal and the other is not.
void fit_packed_lengths(Problem& p, const Capabilities& subject, bool ordered) {
  const Problem before = p;
  const bool equal = !subject.has(Feature::unequal_lengths);
  for (Index s = 1; s <= p.sequences(); ++s) {
    const Index old_queries = before.cu_seqlens_q[s] - before.cu_seqlens_q[s - 1];
    const Index old_keys = before.cu_seqlens_k[s] - before.cu_seqlens_k[s - 1];
    Index queries = old_queries;
    Index keys = old_keys;
    fit_lengths(queries, keys, subject, ordered);
    if (old_queries == 0 && (old_keys == 0 || !equal)) queries = 0;
    if (old_keys == 0 && (old_queries == 0 || !(equal || ordered))) keys = 0;
    p.cu_seqlens_q[s] = p.cu_seqlens_q[s - 1] + queries;
    p.cu_seqlens_k[s] = p.cu_seqlens_k[s - 1] + keys;
  }
  p.queries = std::max<Index>(p.queries + p.used_queries() - before.used_queries(), 1);
  p.keys = std::max<Index>(p.keys + p.used_keys() - before.used_keys(), 1);
}

/// Each of these changes one aspect of a setup to what the subject takes, and returns what it had
/// to give up, or nothing.
using Loss = std::optional<std::string>;

Loss fit_type(Setup& s, const Capabilities& subject) {
  if (contains(subject.dtypes, s.problem.dtype)) return {};
  return std::string(name_of(std::exchange(s.problem.dtype, subject.dtypes.front())));
}

Loss fit_head_size(Setup& s, const Capabilities& subject) {
  Problem& p = s.problem;
  const Index size = p.head_size;
  if (std::exchange(p.value_size, size) != size && contains(subject.head_sizes, size)) {
    return "a head size of V unlike K's";
  }
  if (contains(subject.head_sizes, size)) return {};
  const double scale = p.scale;
  set_head_size(p, std::ranges::min(subject.head_sizes, {},
                                    [size](Index other) { return std::abs(other - size); }));
  if (scale != default_scale(size)) p.scale = scale;
  return fmt::format("head size {}", size);
}

Loss fit_scale(Setup& s, const Capabilities& subject) {
  if (subject.has(Feature::any_scale)) return {};
  const double fixed = subject.fixed_scale.value_or(default_scale(s.problem.head_size));
  const double asked = std::exchange(s.problem.scale, fixed);
  if (round_to(DType::fp32, asked) == round_to(DType::fp32, fixed)) return {};
  return fmt::format("a scale of {:g}", asked);
}

Loss fit_packing(Setup& s, const Capabilities& subject) {
  if (!s.problem.packed() || subject.has(Feature::varlen)) return {};
  s.problem.cu_seqlens_q.clear();
  s.problem.cu_seqlens_k.clear();
  return std::string(description_of(Feature::varlen));
}

Loss fit_shape(Setup& s, const Capabilities& subject) {
  Problem& p = s.problem;
  const Problem before = p;
  const auto fit_all = [&](bool ordered) {
    p.packed() ? fit_packed_lengths(p, subject, ordered)
               : fit_lengths(p.queries, p.keys, subject, ordered);
  };
  fit_all(subject.limits.queries_at_most_keys);
  // A query always sees the key on its diagonal, and each has one unless there are more queries.
  if (subject.limits.no_empty_rows && has_empty_rows(p)) fit_all(true);
  if (p.queries == before.queries && p.keys == before.keys &&
      p.cu_seqlens_q == before.cu_seqlens_q && p.cu_seqlens_k == before.cu_seqlens_k) {
    return {};
  }
  return fmt::format("{} queries with {} keys", before.queries, before.keys);
}

Loss fit_mask(Setup& s, const Capabilities& subject) {
  const Problem& p = s.problem;
  const Causal asked = p.causal;
  if (subject.has(asked)) return {};
  // Under a top-left mask, a single query would see a single key.
  const bool decodes = subject.limits.max_queries == 1;
  s.problem.causal = decodes ? subject.masks.front() : subject.masks.back();
  // On a square problem the two alignments are one mask.
  const bool same = asked != Causal::none && p.causal != Causal::none && p.queries == p.keys &&
                    p.cu_seqlens_q == p.cu_seqlens_k;
  return same ? Loss{} : fmt::format("causal mask '{}'", name_of(asked));
}

Loss fit_windows(Setup& s, const Capabilities& subject) {
  Problem& p = s.problem;
  if (!p.window.limited() || !subject.has(Feature::window)) return {};
  Loss loss;
  if (subject.limits.causal_windows && p.causal == Causal::none) {
    p.causal = subject.has(Causal::bottom_right) ? Causal::bottom_right : Causal::top_left;
    loss = "a window without a causal mask";
  }
  const Window asked = std::exchange(p.window, fit_window(p.window, subject.limits));
  if (asked == p.window) return loss;
  lengthen_past_window(p);
  return fmt::format("the window ({}, {})", asked.left, asked.right);
}

Loss fit_head_counts(Setup& s, const Capabilities& subject) {
  Problem& p = s.problem;
  const std::pair asked(p.heads, p.kv_heads);
  fit_heads(p, subject.limits, subject.has(Feature::grouped_heads));
  if (asked == std::pair(p.heads, p.kv_heads)) return {};
  return fmt::format("{} heads of Q with {} of K and V", asked.first, asked.second);
}

Loss fit_far_stride(Setup& s, const Capabilities& subject) {
  if (s.placement.kind != Kind::far || (!subject.limits.no_far_strides && far_length(s) > 1)) {
    return {};
  }
  s.placement.kind = Kind::strided;
  return "a stride past 2^31 elements";
}

Loss fit_placement(Setup& s, const Capabilities& subject) {
  Kind& kind = s.placement.kind;
  const bool packed = kind == Kind::bshd || kind == Kind::bhsd;
  const Layout layout = kind == Kind::bhsd ? Layout::bhsd : Layout::bshd;
  if (packed ? contains(subject.layouts, layout) : subject.has(Feature::strides)) return {};
  kind = subject.layouts.front() == Layout::bshd ? Kind::bshd : Kind::bhsd;
  return packed ? fmt::format("layout {}", name_of(layout))
                : std::string(description_of(Feature::strides));
}

Loss fit_options(Setup& s, const Capabilities& subject) {
  Problem& p = s.problem;
  Loss loss;
  const auto lacks = [&](Feature feature, bool used) {
    const bool lacking = used && !subject.has(feature);
    if (lacking) loss = description_of(feature);
    return lacking;
  };
  if (lacks(Feature::grouped_heads, p.kv_heads != p.heads)) p.kv_heads = p.heads;
  for (const Option& option : all_options()) {
    // The mask and the scale have fitters of their own: a subject may refuse their neutral values.
    if (!option.feature || option.feature == Feature::any_scale) continue;
    if (lacks(*option.feature, option.is_used(p))) option.drop(p);
  }
  return loss;
}

// No fitter undoes the work of an earlier one.
constexpr std::array kFitters{fit_type,    fit_head_size,   fit_scale,     fit_packing,
                              fit_mask,    fit_windows,     fit_shape,     fit_placement,
                              fit_options, fit_head_counts, fit_far_stride};

}  // namespace

Setup fit(Setup setup, const Capabilities& subject) {
  for (const auto fitter : kFitters) fitter(setup, subject);
  return setup;
}

std::optional<std::string> why_unsupported(const Setup& setup, const Capabilities& subject) {
  Setup copy = setup;
  for (const auto fitter : kFitters) {
    if (const Loss loss = fitter(copy, subject)) return "the kernel does not declare " + *loss;
  }
  return std::nullopt;
}

}  // namespace attncheck
