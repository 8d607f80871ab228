#pragma once

#include <map>
#include <string>
#include <string_view>

namespace ptxemu {

/// The registers of a thread, for each function in an ELF file of machine code. Empty if the file
/// is not as nvcc writes it.
std::map<std::string, int> registers_in(std::string_view cubin);

}  // namespace ptxemu
