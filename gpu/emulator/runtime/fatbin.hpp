#pragma once

#include <map>
#include <string>

namespace ptxemu {

/// The PTX in a fat binary, as nvcc embeds it and passes it to __cudaRegisterFatBinary. Of several,
/// it takes the newest that an `arch` device (80 for sm_80) would, or else the oldest.
/// Throws Unmodelled if there is none that it can read.
std::string extract_ptx(const void* wrapper, unsigned arch);

/// How many registers ptxas gave a thread of each kernel, in the machine code that an `arch` device
/// would run. Empty if there is none: its driver would compile the PTX.
std::map<std::string, int> extract_registers(const void* wrapper, unsigned arch);

}  // namespace ptxemu
