#include "cases/files/stored_type.hpp"

#include <algorithm>
#include <cmath>

#include "support/wording.hpp"

namespace attncheck {
namespace {

constexpr std::array kKeyInputs{Operand::k, Operand::v, Operand::k_new, Operand::v_new};

bool may_be_fp8(Operand operand) {
  return operand == Operand::q || std::ranges::count(kKeyInputs, operand) > 0;
}

void settle_8_bits(OperandArrays& saved, std::optional<DType> given) {
  for (const Operand operand : kOperands) {
    Array* array = saved.find(operand);
    if (array == nullptr) continue;
    if (is_fp8(array->dtype) && !may_be_fp8(operand)) {
      throw InputError("tensor '{}' is {}, but only q, k and v can be FP8", name_of(operand),
                       name_of(array->dtype));
    }
    if (array->dtype != DType::uint8 || !may_be_fp8(operand)) continue;
    if (!given || !is_fp8(*given)) {
      throw InputError("tensor '{}' is uint8; if it holds the bits of FP8 numbers, pass {} or {}",
                       name_of(operand), spell("dtype", "e4m3"), spell("dtype", "e5m2"));
    }
    array->dtype = *given;
  }
}

void settle_16_bits(OperandArrays& saved, std::optional<DType> given) {
  for (const OperandInfo& row : kOperandTable) {
    Array* array = saved.find(row.operand);
    if (array == nullptr || row.dtype) continue;
    DType& dtype = array->dtype;
    if (dtype != DType::int16 && dtype != DType::uint16) continue;
    if (given != DType::bf16 && given != DType::fp16) {
      throw InputError("tensor '{}' is {}; if it holds the bits of 16-bit numbers, pass {} or {}",
                       row.name, name_of(dtype), spell("dtype", "bf16"), spell("dtype", "fp16"));
    }
    dtype = *given;
  }
}

/// The FP8 type that K and V were saved in, if they were.
std::optional<DType> fp8_type_of_keys(const OperandArrays& saved) {
  const DType type = saved.need(Operand::k).dtype;
  for (const Operand operand : kKeyInputs) {
    const Array* array = saved.find(operand);
    if (array == nullptr || array->dtype == type || !(is_fp8(type) || is_fp8(array->dtype))) {
      continue;
    }
    throw InputError("tensor '{}' is {}, but 'k' is {}; an FP8 cache has one type throughout",
                     name_of(operand), name_of(array->dtype), name_of(type));
  }
  return is_fp8(type) ? std::optional(type) : std::nullopt;
}

/// Here a given type is that of the cache if it is FP8, and else that of Q.
void settle_fp8(DType of_q, DType of_keys, std::optional<DType> given, Problem& problem) {
  const bool names_q = given && !is_fp8(*given) && !is_fp8(of_q);
  if (given && !names_q && given != of_keys) {
    throw InputError("tensor 'k' is {}, which {} contradicts", name_of(of_keys),
                     spell("dtype", name_of(*given)));
  }
  problem.dtype = names_q ? *given : of_q;
  if (problem.dtype == of_keys) return;
  if (problem.dtype != DType::fp16 && problem.dtype != DType::bf16) {
    throw InputError(
        "tensor 'k' is {0}, so 'q' must be {0}, fp16 or bf16, and not {1}; if it stands for a "
        "16-bit type, give that with {2}",
        name_of(of_keys), name_of(problem.dtype), spell("dtype"));
  }
  problem.kv_dtype = of_keys;
}

/// A Q that fits the type of K is more likely a 16-bit kernel's, which was widened to be saved.
bool has_wide_q(const OperandArrays& saved) {
  const Array& q = saved.need(Operand::q);
  const DType of_keys = saved.need(Operand::k).dtype;
  const auto has = [&](Operand operand, DType type) {
    return !saved.has(operand) || saved.need(operand).dtype == type;
  };
  return may_pair(q.dtype, of_keys) && has(Operand::o, q.dtype) && !holds(of_keys, q) &&
         std::ranges::all_of(kKeyInputs, [&](Operand operand) { return has(operand, of_keys); });
}

DType common_type(const OperandArrays& saved) {
  const DType dtype = saved.floats(Operand::q).dtype;
  for (const Operand input : kOperands) {
    const Array* array = saved.find(input);
    if (array == nullptr || array->dtype == dtype || !has_channels(input) || is_output(input)) {
      continue;
    }
    throw InputError("tensor '{}' is {}, but 'q' is {}; give the kernel's type with {}",
                     name_of(input), name_of(array->dtype), name_of(dtype), spell("dtype"));
  }
  if (dtype == DType::fp64) {
    throw InputError("tensor 'q' is fp64; give the kernel's type with {}", spell("dtype"));
  }
  return dtype;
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

void settle_types(OperandArrays& saved, std::optional<DType> given, Problem& problem) {
  settle_8_bits(saved, given);
  const bool is_q_fp8 = is_fp8(saved.need(Operand::q).dtype);
  settle_16_bits(saved, is_q_fp8 ? DType::bf16 : given);
  const DType of_q = saved.need(Operand::q).dtype;
  if (const std::optional<DType> of_keys = fp8_type_of_keys(saved)) {
    settle_fp8(of_q, *of_keys, given, problem);
  } else if (is_q_fp8) {
    throw InputError("tensor 'q' is {}, but 'k' is {}; Q can be FP8 only if K and V are too",
                     name_of(of_q), name_of(saved.need(Operand::k).dtype));
  } else if (!given && has_wide_q(saved)) {
    problem.dtype = of_q;
    problem.kv_dtype = saved.need(Operand::k).dtype;
  } else {
    problem.dtype = given ? *given : common_type(saved);
  }
}

DType settle_merge_type(OperandArrays& saved, std::optional<DType> given) {
  if (given && is_fp8(*given)) throw InputError("a merge needs a type of 16 bits or more");
  settle_8_bits(saved, given);
  settle_16_bits(saved, given);
  if (given) return *given;
  const Operand decides = saved.has(Operand::o) ? Operand::o : Operand::o_parts;
  const DType dtype = saved.floats(decides).dtype;
  if (dtype == DType::fp64) {
    throw InputError("tensor '{}' is fp64; give the kernel's type with {}", name_of(decides),
                     spell("dtype"));
  }
  return dtype;
}

std::optional<DType> narrower_type(const OperandArrays& saved) {
  if (saved.need(Operand::q).dtype != DType::fp32) return std::nullopt;
  // Most bf16 values are fp16 values too, so bf16 comes first.
  for (const DType type : {DType::bf16, DType::fp16}) {
    const auto fits = [&](Operand input) {
      const Array* array = saved.find(input);
      return array == nullptr || holds(type, *array);
    };
    if (std::ranges::all_of(kChannelInputs, fits)) return type;
  }
  return std::nullopt;
}

}  // namespace attncheck
