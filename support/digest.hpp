// Short digests that tell texts and libraries apart. They are not cryptographic.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace attncheck {

/// The FNV-1a hash of a text, started from a seed. The inputs of every case depend on it.
inline std::uint64_t mix(std::uint64_t seed, std::string_view name) {
  std::uint64_t hash = 0xcbf29ce484222325ULL + seed * 0x9e3779b97f4a7c15ULL;
  for (const char c : name) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3ULL;
  return hash;
}

/// A digest of the part of a shared library that is loaded. The rest names the compiler's temporary
/// files, and so differs between two builds of one source.
std::string library_digest(const std::filesystem::path& library);

/// A digest of a whole file.
std::string file_digest(const std::filesystem::path& path);

}  // namespace attncheck
