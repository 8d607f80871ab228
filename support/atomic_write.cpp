#include "support/atomic_write.hpp"

#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "support/errors.hpp"

namespace attncheck {

namespace fs = std::filesystem;

void create_folder(const fs::path& folder) {
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error) throw InputError("cannot create the folder {}: {}", folder.string(), error.message());
}

void write_atomically(const fs::path& path, const std::vector<std::string_view>& parts) {
  create_folder(path.parent_path());
  const fs::path draft = fmt::format("{}.{}.tmp", path.string(), getpid());
  std::ofstream file(draft, std::ios::binary);
  for (const std::string_view part : parts) file << part;
  file.close();

  std::error_code error(errno, std::generic_category());
  if (file) fs::rename(draft, path, error);
  if (!file || error) {
    std::error_code ignored;
    fs::remove(draft, ignored);
    throw InputError("cannot write {}: {}", path.string(), error.message());
  }
}

}  // namespace attncheck
