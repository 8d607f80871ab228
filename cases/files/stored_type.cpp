#include "cases/files/stored_type.hpp"

#include <algorithm>
#include <cmath>

namespace attncheck {
namespace {

constexpr std::array kInputs{"q", "k", "v", "do"};
constexpr std::array kInKernelType{"q", "k", "v", "do", "o", "dq", "dk", "dv", "bias"};

bool holds(DType type, const Array& array) {
  for (Index i = 0; i < array.size(); ++i) {
    if (round_to(type, array[i]) != array[i] && !std::isnan(array[i])) return false;
  }
  return true;
}

}  // namespace

DType settle_type(Arrays& arrays, std::optional<DType> given) {
  for (const char* name : kInKernelType) {
    const auto found = arrays.find(name);
    if (found == arrays.end()) continue;
    Element& element = found->second.element;
    if (element != Element::int16 && element != Element::uint16) continue;
    if (given != DType::bf16 && given != DType::fp16) {
      throw InputError(
          "tensor '{}' is {}; if it holds the bits of 16-bit numbers, pass --dtype bf16 or --dtype "
          "fp16",
          name, name_of(element));
    }
    element = element_of(*given);
  }
  if (given) return *given;

  const Element element = arrays.at("q").element;
  if (!float_type(element)) {
    throw InputError("tensor 'q' is {}, not a floating-point type", name_of(element));
  }
  for (const char* name : kInputs) {
    const auto found = arrays.find(name);
    if (found == arrays.end() || found->second.element == element) continue;
    throw InputError("tensor '{}' is {}, but 'q' is {}; give the kernel's type with --dtype", name,
                     name_of(found->second.element), name_of(element));
  }
  if (element == Element::fp64) {
    throw InputError("tensor 'q' is fp64; give the kernel's type with --dtype");
  }
  return float_type(element).value();
}

std::optional<DType> narrower_type(const Arrays& arrays) {
  if (arrays.at("q").element != Element::fp32) return std::nullopt;
  // Most bf16 values are fp16 values too, so bf16 comes first.
  for (const DType type : {DType::bf16, DType::fp16}) {
    const auto fits = [&](const char* name) {
      return !arrays.contains(name) || holds(type, arrays.at(name));
    };
    if (std::ranges::all_of(kInputs, fits)) return type;
  }
  return std::nullopt;
}

}  // namespace attncheck
