#include "cases/files/input_rows.hpp"

#include <utility>

namespace attncheck {
namespace {

/// It has no early exit, so that it is vectorised.
bool are_finite(std::span<const double> values) {
  Index finite = 0;
  for (const double x : values) finite += Index(std::abs(x) < HUGE_VAL);
  return finite == std::ssize(values);
}

}  // namespace

InputRows::InputRows(Operand operand, Array array, const Shape& shape, Layout layout, DType type)
    : operand_(operand),
      array_(std::move(array)),
      strides_(packed_strides(shape, layout)),
      type_(type) {}

void InputRows::read(const Position& row, bool takes_part, std::span<double> to) {
  array_.read(strides_.offset(row), to);
  if (array_.dtype == type_ && are_finite(to)) return;
  for (Position at = row; at.column < std::ssize(to); ++at.column) {
    double& x = to[at.column];
    const double given = std::exchange(x, round_to(type_, x));
    if (std::isfinite(x)) {
      rounded_ += Index(x != given);
    } else if (takes_part) {
      throw InputError("tensor '{}' holds {} at {}, which is not finite in {}", name_of(operand_),
                       given, position_text(at), name_of(type_));
    } else {
      x = 0;
      ++cleared_;
    }
  }
}

void InputRows::add_notes(std::vector<std::string>& notes) const {
  if (rounded_ > 0) {
    notes.push_back(fmt::format("{} values of '{}' were rounded to {}", rounded_, name_of(operand_),
                                name_of(type_)));
  }
  if (cleared_ > 0) {
    notes.push_back(
        fmt::format("{} non-finite values of '{}' are wholly masked, and were taken as 0", cleared_,
                    name_of(operand_)));
  }
}

Tensor read_input(const OperandArrays& saved, const Problem& problem, Operand operand,
                  const RowFlags& used, std::vector<std::string>& notes) {
  const Shape shape = shape_of(problem, operand);
  InputRows rows(operand, saved.floats(operand, saved.layout.axes(operand, shape)), shape,
                 saved.layout.layout, dtype_of(problem, operand));
  Tensor tensor(shape);
  for_each_row(shape, [&](Index b, Index h, Index i) {
    rows.read({b, h, i}, used[{b, h, i}] != 0, tensor.row(b, h, i));
  });
  rows.add_notes(notes);
  return tensor;
}

}  // namespace attncheck
