// Turns CUDA sources into a subject's library.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace attncheck {

struct Sources {
  std::vector<std::string> files;
  std::vector<std::string> flags;      // for nvcc
  std::string architecture = "sm_80";  // unless the flags name one
};

/// Returns a library in the user's cache, which is reused until a source, a header, a flag or the
/// compiler changes. Throws InputError with the compiler's messages, or Unavailable without nvcc.
std::filesystem::path compile(const Sources& sources);

/// What nvcc is given besides the files: the user's flags, and whatever they lack for a shared
/// library with PTX and line information in it.
std::vector<std::string> nvcc_flags(const Sources& sources);

/// The files that a rule for make, as `nvcc -M` writes it, depends on.
std::vector<std::string> prerequisites(std::string_view rules);

}  // namespace attncheck
