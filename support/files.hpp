// Reading files that a user names.
#pragma once

#include <filesystem>
#include <string>

namespace attncheck {

/// A path's extension in lower case, with its dot.
std::string extension_of(const std::filesystem::path& path);

/// Throws InputError if there is no such file or folder.
void require_existing(const std::filesystem::path& path);

/// Reads the whole of a file. Throws InputError if it cannot, or if it has over `limit` bytes.
std::string read_file(const std::filesystem::path& path, std::size_t limit);

}  // namespace attncheck
