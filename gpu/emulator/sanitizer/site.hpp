// Says where a thread is.
#pragma once

#include "gpu/emulator/program.hpp"
#include "gpu/emulator/sanitizer/observations.hpp"

namespace ptxemu {

/// The source lines of an op, in the form of Site::source. Files are named without their folders,
/// so that a report is the same anywhere.
std::string source_of(const Program& program, u32 pc);

/// The source, or else the line of the PTX.
std::string line_of(const Program& program, u32 pc);

Site site_of(const Program& program, u32 pc, const Dim3& block, const Dim3& thread);

}  // namespace ptxemu
