#include "cases/fitting_lengths.hpp"

#include <numeric>

namespace attncheck {

Index fit_length(Index length, Index multiple, Index longest) {
  const Index rounded = round_up(std::max<Index>(length, 1), multiple);
  return longest == 0 ? rounded : std::min(rounded, longest / multiple * multiple);
}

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

void fit_used_lengths(Problem& p, const Capabilities& subject, bool ordered) {
  for (Index s = 0; s < std::ssize(p.seqused_k); ++s) {
    const Index queries = p.packed() ? p.cu_seqlens_q[s + 1] - p.cu_seqlens_q[s] : p.queries;
    const Index room = p.packed() ? p.cu_seqlens_k[s + 1] - p.cu_seqlens_k[s] : p.keys;
    Index& used = p.seqused_k[s];
    used = std::min(round_up(ordered ? std::max(used, queries) : used, subject.key_multiple), room);
  }
}

}  // namespace attncheck
