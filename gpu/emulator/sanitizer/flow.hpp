#pragma once

#include "gpu/emulator/program.hpp"

namespace ptxemu {

/// Whether the op `later` can be reached from `earlier`, and there is no way back. A thread that
/// ran it without running `earlier` has gone around that.
bool lies_after(const Program& program, u32 later, u32 earlier);

}  // namespace ptxemu
