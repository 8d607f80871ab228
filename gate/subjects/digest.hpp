#pragma once

#include <filesystem>
#include <string>

namespace attncheck {

/// Of the part of a shared library that is loaded. The rest names nvcc's temporary files, and so
/// differs between two builds of one source.
std::string library_digest(const std::filesystem::path& library);

}  // namespace attncheck
