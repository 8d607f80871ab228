#include "support/files.hpp"

#include <fstream>

#include "support/errors.hpp"
#include "support/text.hpp"

namespace attncheck {

namespace fs = std::filesystem;

std::string extension_of(const fs::path& path) {
  return lower_case(path.extension());
}

void require_existing(const fs::path& path) {
  std::error_code error;
  if (!fs::exists(path, error)) throw InputError("{} does not exist", path.string());
}

std::string read_file(const fs::path& path, std::size_t limit) {
  require_existing(path);
  std::ifstream file(path, std::ios::binary);
  if (!file || !fs::is_regular_file(path)) throw InputError("cannot read {}", path.string());
  if (fs::file_size(path) > limit) {
    throw InputError("{} is larger than the limit of {} bytes", path.string(), limit);
  }
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace attncheck
