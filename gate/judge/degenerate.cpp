#include "gate/judge/degenerate.hpp"

#include <fmt/format.h>

#include <set>

namespace attncheck {
namespace {

// FP8 has over a hundred values, and inputs that are written by hand have a few.
constexpr std::size_t kFewValues = 8;

bool has_few_values(const Tensor& tensor) {
  std::set<double> seen;
  return std::ranges::none_of(tensor.values(), [&](double x) {
    return std::isfinite(x) && seen.insert(x).second && seen.size() == kFewValues;
  });
}

/// Whether the rows of each head are all the same. Unused rows of a cache may hold NaN.
bool has_equal_rows(const Tensor& tensor) {
  const Shape shape = tensor.shape();
  const auto same = [](double a, double b) { return !(a < b) && !(b < a); };
  for (Index head = 0; head < shape.batch * shape.heads; ++head) {
    const auto row = [&](Index i) { return tensor.row(head / shape.heads, head % shape.heads, i); };
    for (Index i = 1; i < shape.rows; ++i) {
      if (!std::ranges::equal(row(i), row(0), same)) return false;
    }
  }
  return shape.rows > 1;
}

}  // namespace

std::optional<std::string> why_degenerate(const Problem& problem, const Inputs& inputs) {
  if (problem.is_merge()) return std::nullopt;
  if (problem.scale == 0) return "the scale is 0";
  for (const Operand operand : {Operand::q, Operand::k, Operand::v}) {
    const Tensor& tensor = inputs[operand];
    if (tensor.values().empty()) continue;
    if (has_few_values(tensor)) {
      return fmt::format("{} has under {} different values", symbol_of(operand), kFewValues);
    }
    if (operand != Operand::q && has_equal_rows(tensor)) {
      return fmt::format("the rows of {} are all the same", symbol_of(operand));
    }
  }
  return std::nullopt;
}

}  // namespace attncheck
