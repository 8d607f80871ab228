// Writes files so that an interrupted run or a full disk never leaves half of one.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace attncheck {

/// Creates a folder and its parents. Does nothing for an empty path. Throws InputError.
void create_folder(const std::filesystem::path& folder);

/// Writes the parts one after another. The file appears whole, or whatever was there stays.
/// Throws InputError.
void write_atomically(const std::filesystem::path& path,
                      const std::vector<std::string_view>& parts);

}  // namespace attncheck
