#include "cases/files/key_places.hpp"

#include <numeric>

namespace attncheck {
namespace {

constexpr std::array kCacheOperands{Operand::block_table, Operand::cache_leftpad,
                                    Operand::cache_batch_idx, Operand::k_new, Operand::v_new};

std::vector<Index> lengths_from_offsets(const OperandArrays& saved, Index sequences) {
  const std::vector<Index> offsets = saved.offsets(Operand::cu_seqlens_k);
  if (std::ssize(offsets) != sequences + 1) {
    throw InputError("cu_seqlens_k has {} entries, but {} sequences need {}", offsets.size(),
                     sequences, sequences + 1);
  }
  std::vector<Index> lengths(sequences);
  for (Index s = 0; s < sequences; ++s) lengths[s] = offsets[s + 1] - offsets[s];
  return lengths;
}

/// The last axis of the mask or the bias, or 1 if they have none.
Index score_columns(const OperandArrays& saved) {
  Index columns = 1;
  for (const Operand operand : {Operand::mask, Operand::bias}) {
    const Array* array = saved.find(operand);
    if (array != nullptr && !array->shape.empty()) columns = std::max(columns, array->shape.back());
  }
  return columns;
}

}  // namespace

bool is_gathered(const OperandArrays& saved) {
  const bool packs_queries_alone = saved.has(Operand::cu_seqlens_q) &&
                                   saved.need(Operand::q).shape.size() < 4 &&
                                   saved.need(Operand::k).shape.size() == 4;
  return packs_queries_alone ||
         std::ranges::any_of(kCacheOperands, [&](Operand operand) { return saved.has(operand); });
}

KeyPlaces::KeyPlaces(const OperandArrays& saved, const Shape& cache, Problem& problem,
                     std::vector<std::string>& notes)
    : cache_(cache),
      is_gathered_(is_gathered(saved)),
      is_packed_(problem.packed()),
      is_paged_(saved.has(Operand::block_table)) {
  const Index sequences = problem.sequences();
  if (!is_gathered_) {
    problem.keys = cache.rows;
    if (is_packed_) problem.cu_seqlens_k = saved.offsets(Operand::cu_seqlens_k);
    problem.seqused_k = saved.per_sequence(Operand::seqused_k, sequences);
    return;
  }
  if (saved.has(Operand::k_new) || saved.has(Operand::v_new)) {
    if (is_packed_) {
      throw InputError("tensors 'k_new' and 'v_new' cannot be used with cu_seqlens_q");
    }
    new_rows_ = saved.shape(Operand::k_new, saved.layout).rows;
  }
  if (is_paged_) read_table(saved);
  read_slots(saved, sequences);
  set_keys(saved, read_lengths(saved, sequences, notes), problem);

  // The oracle ignores these. They are the kinds that the model and a subject can be given.
  const bool is_plain_batch = !is_packed_ && !is_paged_;
  problem.cache = {.page = is_paged_ ? cache.rows : 0,
                   .left_padding = is_plain_batch && saved.has(Operand::cache_leftpad),
                   .slots = is_plain_batch && saved.has(Operand::cache_batch_idx),
                   .append = new_rows_ == problem.queries};
}

void KeyPlaces::read_table(const OperandArrays& saved) {
  const Array& table = saved.need(Operand::block_table);
  if (table.shape.size() != 2) {
    throw InputError("tensor 'block_table' has shape {}, but must be (B, pages of a sequence)",
                     table.shape_text());
  }
  if (cache_.rows == 0) throw InputError("the pages of tensor 'k' have no rows");
  table_ = saved.integers(Operand::block_table);
  table_columns_ = table.shape[1];
}

void KeyPlaces::read_slots(const OperandArrays& saved, Index sequences) {
  const Index entries = is_paged_ ? saved.need(Operand::block_table).shape[0] : cache_.batch;
  const std::string what =
      fmt::format("tensor {} {}",
                  is_paged_ ? "'block_table' has rows for" : "'k' has batch entries for", entries);
  slots_ = saved.per_sequence(Operand::cache_batch_idx, sequences);
  if (slots_.empty()) {
    if (entries != sequences) throw InputError("{} sequences, but 'q' has {}", what, sequences);
    slots_.resize(sequences);
    std::iota(slots_.begin(), slots_.end(), 0);
  }
  for (Index s = 0; s < sequences; ++s) {
    if (slots_[s] < 0 || slots_[s] >= entries) {
      throw InputError("cache_batch_idx is {} for sequence {}, but {} sequences", slots_[s], s,
                       what);
    }
  }
}

/// The row at which each sequence ends in the cache, before any is appended.
std::vector<Index> KeyPlaces::read_ends(const OperandArrays& saved, Index sequences,
                                        std::vector<std::string>& notes) const {
  std::vector<Index> ends = saved.per_sequence(Operand::seqused_k, sequences);
  if (saved.has(Operand::cu_seqlens_k)) {
    if (!is_paged_) {
      throw InputError(
          "tensor 'cu_seqlens_k' goes with a packed K or with 'block_table'; give the lengths of "
          "this cache as 'seqused_k'");
    }
    std::vector<Index> differences = lengths_from_offsets(saved, sequences);
    if (ends.empty()) return differences;
    if (ends != differences) notes.emplace_back("the lengths are seqused_k's, not cu_seqlens_k's");
  }
  if (ends.empty() && (is_paged_ || saved.has(Operand::k_new))) {
    throw InputError("tensor '{}' needs each sequence's length in the cache, as 'seqused_k'",
                     name_of(is_paged_ ? Operand::block_table : Operand::k_new));
  }
  ends.resize(sequences, capacity());
  return ends;
}

/// The keys of each sequence: without its padding, and with its new rows.
std::vector<Index> KeyPlaces::read_lengths(const OperandArrays& saved, Index sequences,
                                           std::vector<std::string>& notes) {
  std::vector<Index> lengths = read_ends(saved, sequences, notes);
  padding_ = saved.per_sequence(Operand::cache_leftpad, sequences);
  padding_.resize(sequences);
  for (Index s = 0; s < sequences; ++s) {
    const Index end = lengths[s];
    if (end < 0 || end + new_rows_ > capacity()) {
      throw InputError(
          "{} {} for sequence {}{}, but its cache has room for 0 to {} rows{}",
          saved.has(Operand::seqused_k) ? "seqused_k is" : "cu_seqlens_k gives a length of", end, s,
          new_rows_ > 0 ? fmt::format(" and {} rows are appended", new_rows_) : "", capacity(),
          is_paged_ ? fmt::format(", in {} pages of {}", table_columns_, cache_.rows) : "");
    }
    if (padding_[s] < 0 || padding_[s] > end) {
      throw InputError(
          "cache_leftpad is {} for sequence {}, but must be 0 to {}, since seqused_k includes it",
          padding_[s], s, end);
    }
    lengths[s] = end - padding_[s] + new_rows_;
    if (lengths[s] > kMaxElements) {
      throw InputError("sequence {} has {} keys, and the limit is {}", s, lengths[s], kMaxElements);
    }
  }
  return lengths;
}

void KeyPlaces::set_keys(const OperandArrays& saved, std::vector<Index> lengths,
                         Problem& problem) const {
  if (is_packed_) {
    problem.cu_seqlens_k = {0};
    for (const Index length : lengths) {
      problem.cu_seqlens_k.push_back(problem.cu_seqlens_k.back() + length);
    }
    problem.keys = problem.cu_seqlens_k.back();
    return;
  }
  const Index columns = score_columns(saved);
  if (columns > 1 && columns == capacity() && std::ranges::max(padding_) > 0 && !is_paged_) {
    throw InputError(
        "with cache_leftpad, the keys of a mask or a bias count from the end of the padding, so "
        "it cannot have one for each of the cache's {} rows",
        columns);
  }
  problem.keys = std::max(std::ranges::max(lengths), columns);
  problem.seqused_k = std::move(lengths);
}

std::optional<Position> KeyPlaces::locate(Index sequence, Index first, Index key) const {
  if (!is_gathered_) return Position{.batch = is_packed_ ? 0 : sequence, .row = first + key};
  const Index row = padding_[sequence] + key;
  if (!is_paged_) return Position{.batch = slots_[sequence], .row = row};
  const Index page = table_[slots_[sequence] * table_columns_ + column_of(sequence, key)];
  if (page < 0 || page >= cache_.batch) return std::nullopt;
  return Position{.batch = page, .row = row % cache_.rows};
}

void KeyPlaces::check_table(const Problem& problem, const RowFlags& used) const {
  if (!is_paged_) return;
  for (Index s = 0; s < problem.sequences(); ++s) {
    const Range keys = problem.keys_of(s);
    for (Index key = 0; key < keys.size(); ++key) {
      if (locate(s, keys.begin, key)) continue;
      for (Index h = 0; h < problem.kv_heads; ++h) {
        if (used[{is_packed_ ? 0 : s, h, keys.begin + key}] == 0) continue;
        const Index column = column_of(s, key);
        throw InputError(
            "block_table[{}, {}] is {}, but the cache has {} pages, and sequence {} sees a key "
            "there",
            slots_[s], column, table_[slots_[s] * table_columns_ + column], cache_.batch, s);
      }
    }
  }
}

}  // namespace attncheck
