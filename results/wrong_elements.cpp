#include "results/wrong_elements.hpp"

#include <fmt/ranges.h>

#include <set>

namespace attncheck {
namespace {

using Indices = std::set<Index>;
using Text = std::optional<std::string>;

constexpr std::array<Index, 4> kTileSizes{16, 32, 64, 128};

// Fewer wrong elements than this for each channel may share channels by chance.
constexpr Index kElementsPerChannel = 2;

Index span_of(const Indices& set) {
  return *set.rbegin() - *set.begin() + 1;
}

std::string range_text(std::string_view noun, const Indices& set) {
  if (set.size() == 1) return fmt::format("{} {}", noun, *set.begin());
  if (span_of(set) > std::ssize(set) && set.size() <= 4) {
    return fmt::format("{}s {}", noun, fmt::join(set, ", "));
  }
  return fmt::format("{}s {} to {}", noun, *set.begin(), *set.rbegin());
}

/// Describes indices that take the same few places in every group of 2, 4, 8 and so on: one lane or
/// one warp.
Text periodic_text(std::string_view noun, const Indices& set) {
  Text text;
  double share = 1;  // of a group; the smallest says most
  for (Index period = 2; period <= 128 && period < span_of(set); period *= 2) {
    Indices residues;
    for (const Index i : set) residues.insert(i % period);
    const double own = double(span_of(residues)) / double(period);
    const bool repeats = set.size() >= std::max<std::size_t>(4, 2 * residues.size());
    if (!repeats || own > 0.5 || own >= share) continue;
    share = own;
    text = fmt::format("{} of every {}", range_text(noun, residues), period);
  }
  return text;
}

/// Describes where some indices lie, or gives nothing if they are spread over the whole axis.
Text some_of(std::string_view noun, const Indices& set, Index length) {
  if (std::ssize(set) == length) return std::nullopt;
  if (Text periodic = periodic_text(noun, set)) return periodic;
  const bool narrow = span_of(set) == std::ssize(set) || span_of(set) <= length * 3 / 4;
  return narrow || set.size() <= 4 ? Text(range_text(noun, set)) : std::nullopt;
}

/// The sequence that a row belongs to, and that sequence's rows.
std::pair<Index, Range> sequence_at(const Problem& p, Operand output, const Position& at) {
  if (!p.packed()) return {at.batch, {0, shape_of(p, output).rows}};
  const std::vector<Index>& offsets = is_key_side(output) ? p.cu_seqlens_k : p.cu_seqlens_q;
  const Index s = std::ranges::upper_bound(offsets, at.row) - offsets.begin() - 1;
  return {s, {offsets[s], s < p.sequences() ? offsets[s + 1] : shape_of(p, output).rows}};
}

Text last_tile(const Problem& p, Operand output, const std::vector<Position>& rows) {
  for (const Index size : kTileSizes) {
    bool inside = true;
    bool ends_others = false;  // a sequence of several tiles
    for (const Position& at : rows) {
      const Range all = sequence_at(p, output, at).second;
      inside &= (at.row - all.begin) / size == (all.size() - 1) / size;
      ends_others |= all.size() > size && at.row + 1 == all.end;
    }
    if (inside && ends_others) return "the last tile";
  }
  return std::nullopt;
}

}  // namespace

void WrongElements::add(const Position& at) {
  const Position row{at.batch, at.head, at.row};
  if (rows_.empty() || rows_.back() != row) rows_.push_back(row);
  if (at.column >= std::ssize(columns_)) columns_.resize(at.column + 1);
  columns_[at.column] = true;
  ++count_;
}

std::vector<std::string> WrongElements::describe(const Problem& p, Operand output) const {
  if (is_score_gradient(output) || p.is_merge()) return {};  // their rows are not as described here
  const Shape shape = shape_of(p, output);
  Indices sequences;
  Indices heads;
  Indices rows;  // from the start of their sequences
  Indices columns;
  Index longest = 0;
  bool all_empty = !is_key_side(output);
  for (const Position& at : rows_) {
    const auto [index, range] = sequence_at(p, output, at);
    sequences.insert(index);
    heads.insert(at.head);
    rows.insert(at.row - range.begin);
    longest = std::max(longest, range.size());
    all_empty = all_empty && p.visible_keys(at).empty();
  }
  for (Index d = 0; d < std::ssize(columns_); ++d) {
    if (columns_[d]) columns.insert(d);
  }

  std::vector<std::string> where;
  const auto add = [&](const Text& text) {
    if (text) where.push_back(*text);
  };
  if (all_empty) add("rows that see no key");
  if (*sequences.rbegin() == p.sequences()) return {"the rows after the last sequence"};
  add(some_of("sequence", sequences, p.sequences()));
  add(some_of("head", heads, shape.heads));
  if (p.sampled()) {  // patterns among chosen rows would be those of the choice
    Indices chosen;
    for (const Position& at : rows_) chosen.insert(p.in_whole(at).row);
    if (std::ssize(chosen) < p.queries) add(range_text("sampled row", chosen));
  } else {
    add(last_tile(p, output, rows_));
    add(some_of(is_key_side(output) ? "key" : "row", rows, longest));
  }
  if (count_ >= kElementsPerChannel * std::ssize(columns)) {
    add(some_of("channel", columns, shape.columns));
  }
  return where;
}

}  // namespace attncheck
