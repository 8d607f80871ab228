// From a kernel's text to a program that is ready to run.
#pragma once

#include <vector>

#include "gpu/emulator/module.hpp"

namespace ptxemu {

/// Decodes a kernel, with the functions that it calls inlined. Each register has its own slots.
Program decode_kernel(Module& module, const Function& kernel);

/// Turns each fusable add or sub whose operand is known to come from a fusable mul into an fma.
void fuse_multiplications(Program& program);

/// Lets values that live inside one basic block share slots, which keeps a warp in the cache.
void reuse_slots(Program& program);

/// The number of each op's basic block.
std::vector<u32> basic_blocks(const Program& program);

}  // namespace ptxemu
