// What the emulated device says of itself.
#pragma once

#include <cstddef>

#include "gpu/emulator/architecture.hpp"

namespace ptxemu {

/// The runtime and the driver number their attributes alike. Throws Unmodelled.
int attribute_of(const Architecture& architecture, int attribute);

/// Fills in a cudaDeviceProp, whose layout differs between CUDA 12 and 13.
void write_properties(const Architecture& architecture, int cuda, std::byte* to);

}  // namespace ptxemu
