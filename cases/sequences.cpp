#include "cases/sequences.hpp"

namespace attncheck {
namespace {

// What the sequences after the first have of its lengths, in hundredths.
constexpr std::array<Index, 4> kShares{55, 30, 100, 80};

// The rows that a packed sequence with a used length has beyond it.
constexpr Index kUnusedRows = 3;

std::vector<Lengths> sequences_of(const Problem& p) {
  std::vector<Lengths> all;
  all.reserve(p.sequences());
  for (Index s = 0; s < p.sequences(); ++s) {
    all.push_back(
        {p.packed() ? p.cu_seqlens_q[s + 1] - p.cu_seqlens_q[s] : p.queries, p.keys_of(s).size()});
  }
  return all;
}

Lengths longest_of(const std::vector<Lengths>& all) {
  Lengths longest{1, 1};
  for (const auto& [queries, keys] : all) {
    longest = {std::max(longest.queries, queries), std::max(longest.keys, keys)};
  }
  return longest;
}

void set_sequences(Problem& p, const std::vector<Lengths>& all, bool packed, bool used) {
  p.seqused_k.clear();
  p.cu_seqlens_q.assign(packed ? 1 : 0, 0);
  p.cu_seqlens_k = p.cu_seqlens_q;
  for (const auto& [queries, keys] : all) {
    if (used) p.seqused_k.push_back(keys);
    if (!packed) continue;
    p.cu_seqlens_q.push_back(p.cu_seqlens_q.back() + queries);
    p.cu_seqlens_k.push_back(p.cu_seqlens_k.back() + keys + (used ? kUnusedRows : 0));
  }
  const Lengths rows =
      longest_of(packed ? std::vector<Lengths>{{p.used_queries(), p.used_keys()}} : all);
  p.batch = packed ? 1 : std::ssize(all);
  p.queries = rows.queries;
  p.keys = rows.keys;
}

std::vector<Lengths> with_count(std::vector<Lengths> all, Index count) {
  const Lengths longest = longest_of(all);
  all.resize(std::min(std::ssize(all), count));
  while (std::ssize(all) < count) {
    const Index share = kShares.at((all.size() - 1) % kShares.size());
    all.push_back({ceil_div(longest.queries * share, 100), ceil_div(longest.keys * share, 100)});
  }
  return all;
}

void set_form(Problem& p, bool packed, bool used) {
  if (packed == p.packed() && used == !p.seqused_k.empty()) return;
  const bool was_plain = !p.packed() && p.seqused_k.empty();
  set_sequences(p, was_plain ? with_count({{p.queries, p.keys}}, p.batch) : sequences_of(p), packed,
                used);
}

}  // namespace

Lengths longest_lengths(const Problem& p) {
  if (!p.packed() && p.seqused_k.empty()) return {p.queries, p.keys};
  return longest_of(sequences_of(p));
}

void set_longest_lengths(Problem& p, Lengths longest) {
  std::vector<Lengths> all = sequences_of(p);
  const Lengths old = longest_of(all);
  // Rows that no sequence uses make a difference to some faults, so a cache keeps them.
  const Index spare = p.packed() ? 0 : p.keys - old.keys;
  for (auto& [queries, keys] : all) {
    queries = ceil_div(queries * longest.queries, old.queries);
    keys = ceil_div(keys * longest.keys, old.keys);
  }
  set_sequences(p, all, p.packed(), !p.seqused_k.empty());
  p.keys += std::max<Index>(spare, 0);
}

void set_sequence_count(Problem& p, Index count) {
  const Lengths longest = longest_lengths(p);
  set_sequences(p, with_count(sequences_of(p), count), p.packed(), !p.seqused_k.empty());
  set_longest_lengths(p, longest);
}

void set_packed(Problem& p, bool packed) {
  set_form(p, packed, !p.seqused_k.empty());
}

void set_used_lengths(Problem& p, bool used) {
  set_form(p, p.packed(), used);
}

}  // namespace attncheck
