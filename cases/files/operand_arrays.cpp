#include "cases/files/operand_arrays.hpp"

#include <fmt/ranges.h>

#include <utility>

#include "support/parallel.hpp"
#include "support/wording.hpp"

namespace attncheck {
namespace {

std::vector<Index> without_ones(std::vector<Index> axes) {
  std::erase(axes, 1);
  return axes;
}

}  // namespace

std::string layout_advice() {
  return fmt::format("if the tensors are (B, H, S, D), as PyTorch's are, pass {}",
                     spell("layout", "bhsd"));
}

Tensor gather(const Array& array, const Shape& shape, const Strides& strides) {
  Tensor tensor(shape);
  parallel_for(shape.batch * shape.heads, [&](Index n) {
    const Index b = n / shape.heads;
    const Index h = n % shape.heads;
    for (Index i = 0; i < shape.rows; ++i) {
      array.read(strides.offset({b, h, i}), tensor.row(b, h, i));
    }
  });
  return tensor;
}

const Array* OperandArrays::find(Operand operand) const {
  const auto found = arrays.find(std::string(name_of(operand)));
  return found == arrays.end() ? nullptr : &found->second;
}

Array* OperandArrays::find(Operand operand) {
  const auto found = arrays.find(std::string(name_of(operand)));
  return found == arrays.end() ? nullptr : &found->second;
}

const Array& OperandArrays::need(Operand operand) const {
  if (const Array* array = find(operand)) return *array;
  throw InputError("the file has no tensor '{}'{}", name_of(operand),
                   ignored.empty() ? "" : fmt::format("; it has {}", fmt::join(ignored, ", ")));
}

const Array& OperandArrays::floats(Operand operand) const {
  const Array& array = need(operand);
  if (!is_floating(array.dtype)) {
    throw InputError("tensor '{}' is {}, not a floating-point type", name_of(operand),
                     name_of(array.dtype));
  }
  return array;
}

const Array& OperandArrays::floats(Operand operand, const std::vector<Index>& axes) const {
  const Array& array = floats(operand);
  if (array.shape != axes) {
    throw InputError("tensor '{}' has shape {}, but the others, read as {}, call for ({}){}",
                     name_of(operand), array.shape_text(), layout.name(), fmt::join(axes, ", "),
                     info_of(operand).axes == Axes::per_query ? layout_hint() : "");
  }
  return array;
}

Shape OperandArrays::shape(Operand operand, const FileLayout& lying) const {
  const Array& array = floats(operand);
  if (array.shape.size() == lying.rank) return lying.shape(array.shape);
  throw InputError("tensor '{}' has shape {}, but must be {}", name_of(operand), array.shape_text(),
                   lying.name());
}

Tensor OperandArrays::rows(Operand operand, const Shape& shape) const {
  return gather(floats(operand, layout.axes(operand, shape)), shape,
                layout.strides(operand, shape));
}

Tensor OperandArrays::per_query(Operand operand, const Shape& shape) const {
  const Array& array = floats(operand);
  const std::vector<Index> usual = layout.axes(operand, shape);
  const std::vector<Index> axes = without_ones(array.shape);
  const bool heads_first = axes == without_ones(usual);
  const bool heads_last = axes == without_ones({shape.batch, shape.rows, shape.heads});
  if (heads_first && heads_last && shape.heads > 1 && shape.rows > 1 && array.shape != usual &&
      layout.layout == Layout::bshd) {
    throw InputError(
        "tensor '{}' has shape {}, which is ambiguous with as many heads as rows: save it as "
        "(B, H, S)",
        name_of(operand), array.shape_text());
  }
  if (!heads_first && heads_last) return gather(array, shape, packed_strides(shape, Layout::bshd));
  return gather(heads_first ? array : floats(operand, usual), shape,
                packed_strides(shape, Layout::bhsd));
}

std::vector<Index> OperandArrays::integers(Operand operand) const {
  const Array& array = need(operand);
  if (array.dtype != DType::int32 && array.dtype != DType::int64) {
    throw InputError("tensor '{}' is {}, but must be int32 or int64", name_of(operand),
                     name_of(array.dtype));
  }
  std::vector<Index> values(array.size());
  // The clamp leaves room to add a few of them.
  for (Index i = 0; i < array.size(); ++i) values[i] = Index(std::clamp(array[i], -0x1p60, 0x1p60));
  return values;
}

std::vector<Index> OperandArrays::offsets(Operand operand) const {
  const Array& array = need(operand);
  if (array.shape.size() != 1 || array.size() == 0 ||
      (array.dtype != DType::int32 && array.dtype != DType::int64)) {
    throw InputError("tensor '{}' must be a list of int32 or int64 offsets", name_of(operand));
  }
  return integers(operand);
}

std::vector<Index> OperandArrays::per_sequence(Operand operand, Index sequences) const {
  const Array* array = find(operand);
  if (array == nullptr) return {};
  std::vector<Index> values = integers(operand);
  if (array->shape.empty()) {
    values.resize(sequences, Index{values.at(0)});
  } else if (array->shape != std::vector{sequences}) {
    throw InputError("tensor '{}' has shape {}, but must be ({}), one for each sequence{}",
                     name_of(operand), array->shape_text(), sequences, layout_hint());
  }
  return values;
}

std::string OperandArrays::layout_hint() const {
  return is_layout_assumed ? "; " + layout_advice() : "";
}

}  // namespace attncheck
