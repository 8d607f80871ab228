#include "cases/cache_layout.hpp"

#include <numeric>

#include "cases/random.hpp"

namespace attncheck {
namespace {

// Of one sequence after another: none, less than a tile, and more.
constexpr std::array<Index, 5> kLeftPadding{5, 0, 67, 1, 16};

constexpr Index kUnusedEntries = 2;

/// The numbers from 1 to count - 1, shuffled. Entry 0 stays unused, so that a kernel which ignores
/// its table finds poison.
std::vector<Index> shuffled_entries(Index count) {
  std::vector<Index> entries(count - 1);
  std::iota(entries.begin(), entries.end(), 1);
  Random random(count, "entries");
  for (Index n = std::ssize(entries); n > 1; --n) {
    std::swap(entries[n - 1], entries[random.below(n)]);
  }
  return entries;
}

Index keys_before_call(const Problem& p, Index sequence) {
  return p.keys_of(sequence).size() - (p.cache.append ? p.queries : 0);
}

template <class Value>
Tensor for_each_sequence(const Problem& p, const Value& value) {
  Tensor tensor({p.sequences(), 1, 1, 1});
  for (Index s = 0; s < p.sequences(); ++s) tensor[{s}] = double(value(s));
  return tensor;
}

}  // namespace

Index shared_keys(const Problem& p, Index sequence) {
  if (!p.cache.shared_pages || sequence == 0) return 0;
  return std::min(keys_before_call(p, 0), keys_before_call(p, sequence)) / p.cache.page *
         p.cache.page;
}

CacheLayout::CacheLayout(const Problem& problem, bool evicts)
    : problem_(problem),
      evicts_(evicts && problem.cache.evicted),
      entries_(problem.batch),
      rows_(problem.keys),
      slots_(problem.sequences()),
      padding_(problem.sequences()) {
  problem.cache.page > 0 ? assign_pages() : assign_slots();
}

void CacheLayout::assign_slots() {
  const Problem& p = problem_;
  if (p.packed()) return;
  std::iota(slots_.begin(), slots_.end(), 0);
  if (p.cache.slots) slots_ = shuffled_entries(entries_ += kUnusedEntries);
  if (!p.cache.left_padding) return;
  for (Index s = 0; s < p.batch; ++s) padding_[s] = kLeftPadding.at(s % kLeftPadding.size());
  rows_ += std::ranges::max(padding_);
}

void CacheLayout::assign_pages() {
  const Problem& p = problem_;
  rows_ = p.cache.page;
  const auto pages_of = [&](Index s) { return ceil_div(p.keys_of(s).size(), rows_); };
  entries_ = kUnusedEntries;
  for (Index s = 0; s < p.sequences(); ++s) entries_ += pages_of(s) - shared_keys(p, s) / rows_;

  std::vector<Index> unassigned = shuffled_entries(entries_);
  const Index longest = p.packed() ? longest_sequence(p.cu_seqlens_k) : p.keys;
  table_ = Tensor({p.sequences(), ceil_div(longest, rows_) + 1, 1, 1}, kUnusedPage);
  for (Index s = 0; s < p.sequences(); ++s) {
    for (Index n = 0; n < pages_of(s); ++n) {
      const bool is_shared = n < shared_keys(p, s) / rows_;
      table_[{s, n}] = is_shared ? table_[{0, n}] : double(unassigned.back());
      if (!is_shared) unassigned.pop_back();
    }
  }
  for (Index s = 0; s < p.sequences(); ++s) {
    for (Index n = 0; n < stored_keys(s).begin / rows_; ++n) table_[{s, n}] = kUnusedPage;
  }
}

Position CacheLayout::locate(Index sequence, Index key) const {
  if (table_) return {.batch = Index(table_[{sequence, key / rows_}]), .row = key % rows_};
  return {.batch = slots_[sequence],
          .row = problem_.keys_of(sequence).begin + padding_[sequence] + key};
}

Range CacheLayout::stored_keys(Index sequence) const {
  const Problem& p = problem_;
  Range keys{0, keys_before_call(p, sequence)};
  const Index first_query = p.packed() ? p.cu_seqlens_q[sequence] : 0;
  if (!evicts_ || (p.packed() && first_query == p.cu_seqlens_q[sequence + 1])) return keys;

  const Range seen = p.visible_keys({.batch = p.packed() ? 0 : sequence, .row = first_query});
  keys.begin = std::min(seen.begin - p.keys_of(sequence).begin, keys.end);
  if (p.cache.page > 0) keys.begin -= keys.begin % p.cache.page;  // pages are freed whole
  return keys;
}

void CacheLayout::describe(Inputs& operands) const {
  const Problem& p = problem_;
  const Cache& cache = p.cache;
  if (!p.seqused_k.empty() || table_ || cache.left_padding || cache.slots || cache.append) {
    // As flash-attention counts them: with the padding, and without what is to be appended.
    operands[Operand::seqused_k] =
        for_each_sequence(p, [&](Index s) { return padding_[s] + keys_before_call(p, s); });
  }
  if (cache.left_padding) {
    operands[Operand::cache_leftpad] = for_each_sequence(p, [&](Index s) { return padding_[s]; });
  }
  if (cache.slots) {
    operands[Operand::cache_batch_idx] = for_each_sequence(p, [&](Index s) { return slots_[s]; });
  }
  operands[Operand::block_table] = table_;
}

}  // namespace attncheck
