#include "gate/judge/place.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

namespace attncheck {
namespace {

using Indices = std::set<Index>;
using Text = std::optional<std::string>;

constexpr std::array<Index, 4> kTileSizes{16, 32, 64, 128};

// Fewer wrong elements than this for each channel may share channels by chance.
constexpr Index kElementsPerChannel = 2;

// Two random vectors of kLeastChannels are this well aligned once in a million.
constexpr double kAligned = 0.9;
constexpr Index kLeastChannels = 16;
constexpr Index kRowsSampled = 24;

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

/// The same few places in every group of 2, 4, 8 and so on: one lane or one warp.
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

/// Nothing if they are spread over the whole axis.
Text some_of(std::string_view noun, const Indices& set, Index length) {
  if (std::ssize(set) == length) return std::nullopt;
  if (Text periodic = periodic_text(noun, set)) return periodic;
  const bool narrow = span_of(set) == std::ssize(set) || span_of(set) <= length * 3 / 4;
  return narrow || set.size() <= 4 ? Text(range_text(noun, set)) : std::nullopt;
}

/// The sequence that a row belongs to, and that sequence's rows.
std::pair<Index, Range> sequence_at(const Problem& p, Output output, const Position& at) {
  if (!p.packed()) return {at.batch, {0, shape_of(p, output).rows}};
  const std::vector<Index>& offsets = is_key_side(output) ? p.cu_seqlens_k : p.cu_seqlens_q;
  const Index s = std::ranges::upper_bound(offsets, at.row) - offsets.begin() - 1;
  return {s, {offsets[s], s < p.sequences() ? offsets[s + 1] : shape_of(p, output).rows}};
}

Text last_tile(const Problem& p, Output output, const std::vector<Position>& rows) {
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

double cosine(std::span<const double> error, std::span<const double> row,
              std::span<const double> origin) {
  double both = 0;
  double errors = 0;
  double rows = 0;
  for (std::size_t d = 0; d < error.size(); ++d) {
    const double x = row[d] - (origin.empty() ? 0 : origin[d]);
    both += error[d] * x;
    errors += error[d] * error[d];
    rows += x * x;
  }
  return std::abs(both) / std::sqrt(errors * rows);
}

std::string diagonal_text(Index offset) {
  if (offset == 0) return "the key on the diagonal";
  return fmt::format("the key {} {} the diagonal", std::abs(offset),
                     offset > 0 ? "after" : "before");
}

}  // namespace

void Footprint::add(const Position& at) {
  const Position row{at.batch, at.head, at.row};
  if (rows_.empty() || rows_.back() != row) rows_.push_back(row);
  if (at.column >= std::ssize(columns_)) columns_.resize(at.column + 1);
  columns_[at.column] = true;
  ++count_;
}

std::vector<std::string> Footprint::describe(const Problem& p, Output output) const {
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
    all_empty = all_empty && p.visible_keys(at.row).empty();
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

// A wrong weight on key j moves O along V_j - O, and dQ along K_j.
Text Footprint::blamed_key(const Problem& p, const Inputs& inputs, Output output,
                           const Tensor& truth, const Tensor& got) const {
  const bool of_o = output == Output::o;
  if ((!of_o && output != Output::dq) || truth.shape().columns < kLeastChannels) return {};
  std::map<std::string, Index> votes;
  const Index sampled = std::min(std::ssize(rows_), kRowsSampled);
  for (Index n = 0; n < sampled; ++n) {
    const auto [b, h, i, unused] = rows_[n * std::ssize(rows_) / sampled];
    const auto true_row = truth.row(b, h, i);
    std::vector<double> error(true_row.size());
    std::ranges::transform(got.row(b, h, i), true_row, error.begin(), std::minus{});

    const Range keys = p.sequence_of(b, i).keys;
    for (Index j = keys.begin; j < keys.end; ++j) {
      const auto key = (of_o ? inputs.v : inputs.k).row(b, p.kv_head(h), j);
      if (!(cosine(error, key, of_o ? true_row : true_row.first(0)) >= kAligned)) continue;
      ++votes[j + 1 == keys.end ? "the last key" : fmt::format("key {}", j - keys.begin)];
      ++votes[diagonal_text(j - p.diagonal(i))];
    }
  }
  // With few rows, or with keys that are alike, several descriptions fit.
  std::erase_if(votes, [&](const auto& entry) { return 3 * entry.second < 2 * sampled; });
  if (votes.size() != 1) return std::nullopt;
  return "the weight of " + votes.begin()->first;
}

}  // namespace attncheck
