// Says which of a kernel's code has run, by basic block and by source line.
#pragma once

#include "gpu/emulator/module.hpp"
#include "gpu/emulator/sanitizer/observations.hpp"

namespace ptxemu {

/// Adds a launch, in which `ran` holds for each op that some thread ran.
void add_launch(const Program& program, const std::vector<bool>& ran, Observations& observations);

/// Adds each kernel of the module that is not there yet, without decoding it.
void add_kernels(const Module& module, Observations& observations);

}  // namespace ptxemu
