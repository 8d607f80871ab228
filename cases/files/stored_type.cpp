#include "cases/files/stored_type.hpp"

#include <algorithm>
#include <cmath>

#include "oracle/operands.hpp"
#include "support/wording.hpp"

namespace attncheck {
namespace {

/// The array of an operand, or null if the file lacks it.
template <class AnyArrays>
auto* find(AnyArrays& arrays, Operand operand) {
  const auto found = arrays.find(std::string(name_of(operand)));
  return found == arrays.end() ? nullptr : &found->second;
}

}  // namespace

bool holds(DType type, const Array& array) {
  for (Index i = 0; i < array.size(); ++i) {
    if (round_to(type, array[i]) != array[i] && !std::isnan(array[i])) return false;
  }
  return true;
}

bool holds_only_0_and_1(const Array& array) {
  for (Index i = 0; i < array.size(); ++i) {
    if (array[i] != 0 && array[i] != 1) return false;
  }
  return true;
}

DType settle_type(Arrays& arrays, std::optional<DType> given) {
  for (const OperandInfo& row : kOperandTable) {
    Array* array = find(arrays, row.operand);
    if (array == nullptr || row.dtype) continue;
    DType& dtype = array->dtype;
    if (dtype != DType::int16 && dtype != DType::uint16) continue;
    if (given != DType::bf16 && given != DType::fp16) {
      throw InputError("tensor '{}' is {}; if it holds the bits of 16-bit numbers, pass {} or {}",
                       row.name, name_of(dtype), spell("dtype", "bf16"), spell("dtype", "fp16"));
    }
    dtype = *given;
  }
  if (given) return *given;

  const DType dtype = arrays.at("q").dtype;
  if (!is_floating(dtype)) {
    throw InputError("tensor 'q' is {}, not a floating-point type", name_of(dtype));
  }
  for (const Operand input : kChannelInputs) {
    const Array* array = find(arrays, input);
    if (array == nullptr || array->dtype == dtype) continue;
    throw InputError("tensor '{}' is {}, but 'q' is {}; give the kernel's type with {}",
                     name_of(input), name_of(array->dtype), name_of(dtype), spell("dtype"));
  }
  if (dtype == DType::fp64) {
    throw InputError("tensor 'q' is fp64; give the kernel's type with {}", spell("dtype"));
  }
  return dtype;
}

std::optional<DType> narrower_type(const Arrays& arrays) {
  if (arrays.at("q").dtype != DType::fp32) return std::nullopt;
  // Most bf16 values are fp16 values too, so bf16 comes first.
  for (const DType type : {DType::bf16, DType::fp16}) {
    const auto fits = [&](Operand input) {
      const Array* array = find(arrays, input);
      return array == nullptr || holds(type, *array);
    };
    if (std::ranges::all_of(kChannelInputs, fits)) return type;
  }
  return std::nullopt;
}

}  // namespace attncheck
