// The kernel's types, from the types that its tensors were saved in.
#pragma once

#include "cases/files/operand_arrays.hpp"

namespace attncheck {

/// Takes 8-bit and 16-bit integers as the bits of the type that was given, and sets the problem's
/// types. The arrays have q and k among them. Throws InputError.
void settle_types(OperandArrays& saved, std::optional<DType> given, Problem& problem);

/// The same for a merge, whose type is that of its result.
DType settle_merge_type(OperandArrays& saved, std::optional<DType> given);

/// Whether every value of an array is one of this type.
bool holds(DType type, const Array& array);

bool holds_only_0_and_1(const Array& array);

/// A 16-bit type that holds every value of q, k, v and do, if they were saved in float32.
std::optional<DType> narrower_type(const OperandArrays& saved);

}  // namespace attncheck
