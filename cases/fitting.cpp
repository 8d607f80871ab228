// Makes a setup fit what a subject declares.

#include "cases/capabilities.hpp"
#include "cases/fitting_lengths.hpp"
#include "cases/masks.hpp"
#include "oracle/merge.hpp"

#include <fmt/ranges.h>

#include <utility>

namespace attncheck {
namespace {

using Kind = Placement::Kind;

template <class T>
bool contains(const std::vector<T>& list, T item) {
  return std::ranges::find(list, item) != list.end();
}

Index nearest(const std::vector<Index>& list, Index wanted) {
  return list.empty()
             ? wanted
             : std::ranges::min(list, {}, [wanted](Index n) { return std::abs(n - wanted); });
}

/// Each of these changes one aspect of a setup to what the subject takes, and returns what it had
/// to give up, or nothing.
using Loss = std::optional<std::string>;

Loss fit_type(Setup& s, const Capabilities& subject) {
  Problem& p = s.problem;
  const std::vector<Types> taken = types_of(subject);
  if (contains(taken, {p.dtype, p.kv_dtype})) return {};
  std::string asked = types_text(p);
  set_types(p, taken.front(), subject);
  return asked;
}

Loss fit_head_size(Setup& s, const Capabilities& subject) {
  Problem& p = s.problem;
  const HeadSize size = head_size_of(p);
  if (contains(subject.head_sizes, size)) return {};
  // A family is for pairs or is not, and that matters more than how near the sizes are.
  resize_head(p, std::ranges::min(subject.head_sizes, {}, [size](HeadSize other) {
                return std::pair(other.is_square() != size.is_square(),
                                 std::abs(other.qk - size.qk) + std::abs(other.v - size.v));
              }));
  return "head size " + size.text();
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
  s.problem.seqused_k.clear();
  return std::string(description_of(Feature::varlen));
}

Loss fit_shape(Setup& s, const Capabilities& subject) {
  Problem& p = s.problem;
  const Problem before = p;
  const auto fit_all = [&](bool ordered) {
    p.packed() ? fit_packed_lengths(p, subject, ordered)
               : fit_lengths(p.queries, p.keys, subject, ordered);
    fit_used_lengths(p, subject, ordered);
  };
  fit_all(subject.limits.queries_at_most_keys || (p.cache.append && subject.has(Feature::append)));
  // A query always sees the key on its diagonal, and each has one unless there are more queries.
  if (subject.limits.no_empty_rows && has_empty_rows(p)) fit_all(true);
  if (p.queries == before.queries && p.keys == before.keys &&
      p.cu_seqlens_q == before.cu_seqlens_q && p.cu_seqlens_k == before.cu_seqlens_k) {
    return p.seqused_k == before.seqused_k
               ? Loss{}
               : fmt::format("the used lengths {}", fmt::join(before.seqused_k, ", "));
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
                    p.cu_seqlens_q == p.cu_seqlens_k && p.seqused_k.empty();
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
  if (subject.limits.dropout_without_softcap && p.dropout > 0 && std::exchange(p.softcap, 0) > 0) {
    loss = "dropout with a softcap";
  }
  return loss;
}

Loss fit_used(Setup& s, const Capabilities& subject) {
  Problem& p = s.problem;
  Loss loss;
  if (!std::exchange(p.seqused_q, {}).empty()) {
    loss = "used lengths of queries, which only `check` takes";
  }
  if (subject.has(Feature::used_lengths) || p.seqused_k.empty()) return loss;
  p.seqused_k.clear();
  return std::string(description_of(Feature::used_lengths));
}

Loss fit_cache(Setup& s, const Capabilities& subject) {
  const Limits& limits = subject.limits;
  Problem& p = s.problem;
  Loss loss;
  // A view into K has K's strides.
  const bool v_in_k = limits.v_in_k || (p.cache.v_in_k && subject.has(Feature::strides));
  if (std::exchange(p.cache.v_in_k, v_in_k) != v_in_k) {
    loss = v_in_k ? "a V of its own" : "a V that lies in K";
  }
  if (limits.scalar_descales && p.descales && !std::exchange(p.scalar_descales, true)) {
    loss = "a descale for each head";
  }

  const Index asked = p.cache.page;
  if (asked == 0 && !limits.always_paged) return loss;
  // The cases that had no pages take turns with the sizes.
  const std::span<const Index> sizes =
      limits.page_sizes.empty() ? std::span<const Index>(kUsualPageSizes) : limits.page_sizes;
  p.cache.page = asked == 0 ? sizes[(p.queries + p.keys / 2) % std::ssize(sizes)]
                            : nearest(limits.page_sizes, asked);
  if (p.cache.page == asked) return loss;
  return asked == 0 ? "a cache without pages" : fmt::format("pages of {} rows", asked);
}

/// A mask becomes a bias of -inf, or such a bias a mask, if the subject takes only the other.
Loss fit_score_tensors(Setup& s, const Capabilities& subject) {
  Problem& p = s.problem;
  Loss loss;
  if (p.mask && !subject.has(Feature::boolean_mask)) {
    loss = description_of(Feature::boolean_mask);
    p.bias = std::exchange(p.mask, {});
    if (s.hide.empty()) s.hide = all_mask_patterns().front().name;
  }
  if (p.bias && !subject.has(Feature::bias)) {
    loss = loss.value_or(std::string(description_of(Feature::bias)));
    if (!p.mask && !s.hide.empty() && subject.has(Feature::boolean_mask)) p.mask = p.bias;
    p.bias.reset();
  }
  return loss;
}

Loss fit_hidden_rows(Setup& s, const Capabilities& subject) {
  const bool hides = s.problem.mask || !s.hide.empty();
  if (!hides || !subject.limits.no_empty_rows || std::exchange(s.keeps_a_key, true)) return {};
  return "masks that hide whole rows";
}

Loss fit_configuration(Setup& s, const Capabilities& subject) {
  if (s.configuration <= subject.configurations) return {};
  return fmt::format("an autotune configuration {}", std::exchange(s.configuration, 0));
}

Loss fit_contradictions(Setup& s, const Capabilities& /*subject*/) {
  const std::optional<std::string_view> rule = remove_contradictions(s);
  return rule ? Loss(fmt::format("this, since {}", *rule)) : Loss{};
}

Loss fit_parts(Setup& s, const Capabilities& subject) {
  const Problem asked = as_called(s.problem);
  const bool was_merge = s.problem.is_merge();
  Problem sizes{.batch = asked.batch,
                .heads = asked.heads,
                .kv_heads = asked.heads,
                .queries = asked.queries,
                .keys = nearest(subject.limits.part_counts, asked.keys),
                .dtype = asked.dtype};
  set_head_size(sizes, asked.head_size);
  fit_heads(sizes, subject.limits, false);
  sizes.queries = fit_length(sizes.queries, subject.query_multiple, subject.limits.max_queries);
  s.problem = as_merge(sizes);
  s.placement = {};
  if (!was_merge) return "attention, but a merge";
  if (std::tie(sizes.keys, sizes.heads, sizes.queries) ==
      std::tie(asked.keys, asked.heads, asked.queries)) {
    return {};
  }
  return fmt::format("{} parts of {} queries and {} heads", asked.keys, asked.queries, asked.heads);
}

Loss fit_attention(Setup& s, const Capabilities& /*subject*/) {
  if (!s.problem.is_merge()) return {};
  s.problem = as_called(s.problem);
  return std::string(description_of(Feature::merge));
}

using Fitter = Loss (*)(Setup&, const Capabilities&);

// No fitter undoes the work of an earlier one.
std::span<const Fitter> fitters_for(const Capabilities& subject) {
  static constexpr std::array kOfAttention{
      fit_attention,  fit_type,          fit_head_size,     fit_scale,         fit_packing,
      fit_used,       fit_mask,          fit_windows,       fit_shape,         fit_placement,
      fit_options,    fit_head_counts,   fit_cache,         fit_score_tensors, fit_hidden_rows,
      fit_far_stride, fit_configuration, fit_contradictions};
  static constexpr std::array kOfMerge{fit_type, fit_head_size, fit_parts, fit_hidden_rows,
                                       fit_configuration};
  return subject.has(Feature::merge) ? std::span<const Fitter>(kOfMerge) : kOfAttention;
}

}  // namespace

Setup fit(Setup setup, const Capabilities& subject) {
  for (const Fitter fitter : fitters_for(subject)) fitter(setup, subject);
  return setup;
}

std::optional<std::string> why_unsupported(const Setup& setup, const Capabilities& subject) {
  Setup copy = setup;
  for (const Fitter fitter : fitters_for(subject)) {
    if (const Loss loss = fitter(copy, subject)) return "the kernel does not declare " + *loss;
  }
  return std::nullopt;
}

}  // namespace attncheck
