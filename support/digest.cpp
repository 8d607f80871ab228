#include "support/digest.hpp"

#include <elf.h>

#include <fstream>

#include "support/errors.hpp"

namespace attncheck {

std::string library_digest(const std::filesystem::path& library) {
  std::ifstream file(library, std::ios::binary);
  const auto read = [&](std::uint64_t at, void* to, std::size_t bytes) {
    file.seekg(std::streamoff(at)).read(static_cast<char*>(to), std::streamsize(bytes));
    if (!file) throw InputError("cannot read {}", library.string());
  };
  Elf64_Ehdr header{};
  read(0, &header, sizeof header);
  std::uint64_t digest = 0;
  for (std::size_t n = 0; n < header.e_phnum; ++n) {
    Elf64_Phdr segment{};
    read(header.e_phoff + n * header.e_phentsize, &segment, sizeof segment);
    // The first holds the file's own header and its build id, which depend on the rest.
    if (segment.p_type != PT_LOAD || (segment.p_offset == 0 && segment.p_flags == PF_R)) continue;
    std::string bytes(segment.p_filesz, '\0');
    read(segment.p_offset, bytes.data(), bytes.size());
    digest = mix(digest, bytes);
  }
  return fmt::format("{:016x}", digest);
}

std::string file_digest(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return fmt::format("{:016x}", mix(0, std::string(std::istreambuf_iterator<char>(file), {})));
}

}  // namespace attncheck
