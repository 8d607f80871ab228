#include "gate/judge/heat.hpp"

#include <bit>

namespace attncheck {
namespace {

constexpr Index kMostRows = 128;
constexpr Index kMostColumns = 32;

/// A power of two, so that no cell lies across the edge of a tile that is as large.
Index step_for(Index length, Index most) {
  return Index(std::bit_ceil(std::uint64_t(ceil_div(length, most))));
}

char level_of(double got, double truth, double bound) {
  if (got == truth) return '0';
  if (!std::isfinite(got)) return char('1' + kHeatLevels.size());
  const double ratio = std::abs(got - truth) / bound;
  return char('0' +
              std::ranges::count_if(kHeatLevels, [&](double top) { return !(ratio <= top); }));
}

}  // namespace

HeatMap heat_map(const Truth& truth, const Tensor& got, const Position& at,
                 const Conventions& conventions) {
  const auto is_shown = [&](Index row) {
    return is_judged(truth.problem, truth.output, conventions, {at.batch, at.head, row});
  };
  Index rows = got.shape().rows;
  while (rows > 1 && !is_shown(rows - 1)) --rows;
  const Index columns = got.shape().columns;
  HeatMap map{
      at.batch, at.head, rows, columns, step_for(rows, kMostRows), step_for(columns, kMostColumns)};
  map.cells.assign(ceil_div(rows, map.row_step),
                   std::string(ceil_div(columns, map.column_step), '0'));
  for_each_position({1, 1, rows, columns}, [&](const Position& in_head) {
    if (!is_shown(in_head.row)) return;
    const Position here{at.batch, at.head, in_head.row, in_head.column};
    char& cell = map.cells[here.row / map.row_step][here.column / map.column_step];
    cell = std::max(cell, level_of(got[here], truth.values[here], truth.bounds[here]));
  });
  return map;
}

}  // namespace attncheck
