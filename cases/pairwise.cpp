#include "cases/pairwise.hpp"

#include <array>
#include <optional>
#include <set>

namespace attncheck {
namespace {

using Pair = std::array<std::size_t, 4>;  // axis, value, later axis, value
using PartialRow = std::vector<std::optional<std::size_t>>;

Pair ordered(std::size_t a, std::size_t x, std::size_t b, std::size_t y) {
  return a < b ? Pair{a, x, b, y} : Pair{b, y, a, x};
}

std::set<Pair> all_pairs(const std::vector<std::size_t>& sizes) {
  std::set<Pair> pairs;
  for (std::size_t a = 0; a < sizes.size(); ++a) {
    for (std::size_t b = a + 1; b < sizes.size(); ++b) {
      for (std::size_t n = 0; n < sizes[a] * sizes[b]; ++n) {
        pairs.insert({a, n / sizes[b], b, n % sizes[b]});
      }
    }
  }
  return pairs;
}

/// The value that completes the most missing pairs. Ties go round with `turn`, which spreads the
/// values that no pair asks for.
std::size_t best_value(const std::set<Pair>& missing, const PartialRow& row, std::size_t axis,
                       std::size_t size, std::size_t turn) {
  std::size_t best = turn % size;
  std::size_t best_gain = 0;
  for (std::size_t n = 0; n < size; ++n) {
    const std::size_t value = (turn + n) % size;
    std::size_t gain = 0;
    for (std::size_t other = 0; other < row.size(); ++other) {
      if (const auto chosen = row[other]) {
        gain += missing.count(ordered(axis, value, other, *chosen));
      }
    }
    if (gain > best_gain) {
      best = value;
      best_gain = gain;
    }
  }
  return best;
}

}  // namespace

// Greedy: each row starts from a missing pair.
std::vector<std::vector<std::size_t>> pairwise(const std::vector<std::size_t>& sizes) {
  std::set<Pair> missing = all_pairs(sizes);
  std::vector<std::vector<std::size_t>> rows;
  while (!missing.empty()) {
    const auto [a, x, b, y] = *missing.begin();
    PartialRow partial(sizes.size());
    partial[a] = x;
    partial[b] = y;

    std::vector<std::size_t> row;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      row.push_back(partial[axis].value_or(
          best_value(missing, partial, axis, sizes[axis], rows.size() + axis)));
      partial[axis] = row.back();
      for (std::size_t earlier = 0; earlier < axis; ++earlier) {
        missing.erase({earlier, row[earlier], axis, row[axis]});
      }
    }
    rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace attncheck
