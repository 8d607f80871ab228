// The kernel's type, from the types that its tensors were saved in.
#pragma once

#include "cases/files/arrays.hpp"

namespace attncheck {

/// Takes 16-bit integers as the bits of the type that was given, and returns the kernel's type.
/// The arrays have their usual names, q among them. Throws InputError.
DType settle_type(Arrays& arrays, std::optional<DType> given);

/// Whether every value of an array is one of this type.
bool holds(DType type, const Array& array);

bool holds_only_0_and_1(const Array& array);

/// A 16-bit type that holds every value of q, k, v and do, if they were saved in float32.
std::optional<DType> narrower_type(const Arrays& arrays);

}  // namespace attncheck
