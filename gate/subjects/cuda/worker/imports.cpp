#include "gate/subjects/cuda/worker/imports.hpp"

#include <elf.h>

#include <cstring>
#include <fstream>
#include <sstream>

namespace attncheck::worker {
namespace {

// Far more than any library's table of symbols.
constexpr std::uint64_t kMostTableBytes = 1 << 28;

template <class T>
std::vector<T> read_table(std::ifstream& file, std::uint64_t offset, std::uint64_t bytes) {
  std::vector<T> table(bytes <= kMostTableBytes ? bytes / sizeof(T) : 0);
  file.seekg(std::streamoff(offset))
      .read(reinterpret_cast<char*>(table.data()), std::streamsize(table.size() * sizeof(T)));
  return file ? table : std::vector<T>{};
}

template <class T>
std::vector<T> read_section(std::ifstream& file, const Elf64_Shdr& section) {
  return read_table<T>(file, section.sh_offset, section.sh_size);
}

std::string name_at(const std::vector<char>& names, std::uint64_t at) {
  return at < names.size() ? std::string(&names[at], strnlen(&names[at], names.size() - at)) : "";
}

void add_libraries(const std::vector<Elf64_Dyn>& entries, const std::vector<char>& names,
                   Imports& imports) {
  for (const Elf64_Dyn& entry : entries) {
    if (entry.d_tag == DT_NEEDED) imports.libraries.push_back(name_at(names, entry.d_un.d_val));
    if (entry.d_tag != DT_RUNPATH && entry.d_tag != DT_RPATH) continue;
    std::istringstream list(name_at(names, entry.d_un.d_val));
    for (std::string folder; std::getline(list, folder, ':');) imports.folders.push_back(folder);
  }
}

}  // namespace

Imports imports_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const auto header = read_table<Elf64_Ehdr>(file, 0, sizeof(Elf64_Ehdr));
  if (header.empty() || std::memcmp(&header[0].e_ident, ELFMAG, SELFMAG) != 0) return {};
  const auto sections =
      read_table<Elf64_Shdr>(file, header[0].e_shoff, header[0].e_shnum * sizeof(Elf64_Shdr));

  Imports imports;
  for (const Elf64_Shdr& section : sections) {
    const bool is_of_loader = section.sh_type == SHT_DYNAMIC || section.sh_type == SHT_DYNSYM;
    if (!is_of_loader || section.sh_link >= sections.size()) continue;
    const auto names = read_section<char>(file, sections[section.sh_link]);
    if (section.sh_type == SHT_DYNAMIC) {
      add_libraries(read_section<Elf64_Dyn>(file, section), names, imports);
      continue;
    }
    for (const Elf64_Sym& symbol : read_section<Elf64_Sym>(file, section)) {
      if (symbol.st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL) {
        imports.symbols.push_back(name_at(names, symbol.st_name));
      }
    }
  }
  return imports;
}

}  // namespace attncheck::worker
