#include "gpu/emulator/runtime/cubin.hpp"

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <stdexcept>

namespace ptxemu {
namespace {

// NVIDIA does not publish the layout of .nv.info. `cuobjdump -elf` shows it.
struct Attribute {
  std::uint8_t format;
  std::uint8_t kind;
  std::uint16_t bytes;  // that follow, in the sized format
};

struct RegisterCount {
  std::uint32_t symbol;
  std::int32_t registers;
};

constexpr std::uint8_t kSized = 4;
constexpr std::uint8_t kRegisterCount = 0x2f;

template <class T>
T read(std::string_view bytes, std::size_t at) {
  if (bytes.substr(at).size() < sizeof(T)) throw std::out_of_range("past the end");
  T value;
  std::memcpy(&value, &bytes[at], sizeof value);
  return value;
}

std::string_view string_at(std::string_view strings, std::size_t at) {
  return strings.substr(at, strings.find('\0', at) - at);
}

}  // namespace

std::map<std::string, int> registers_in(std::string_view cubin) try {
  const auto file = read<Elf64_Ehdr>(cubin, 0);
  const auto header = [&](std::size_t n) {
    return read<Elf64_Shdr>(cubin, file.e_shoff + n * file.e_shentsize);
  };
  const auto section = [&](std::size_t n) {
    return cubin.substr(header(n).sh_offset, header(n).sh_size);
  };

  std::map<std::string, int> counts;
  for (std::size_t n = 0; n < file.e_shnum; ++n) {
    if (string_at(section(file.e_shstrndx), header(n).sh_name) != ".nv.info") continue;
    const std::size_t symbols = header(n).sh_link;
    const std::string_view info = section(n);
    for (std::size_t at = 0; at < info.size();) {
      const auto attribute = read<Attribute>(info, at);
      at += sizeof attribute;
      if (attribute.format != kSized) continue;
      if (attribute.kind == kRegisterCount) {
        const auto [index, registers] = read<RegisterCount>(info, at);
        const auto symbol = read<Elf64_Sym>(section(symbols), index * sizeof(Elf64_Sym));
        counts.emplace(string_at(section(header(symbols).sh_link), symbol.st_name), registers);
      }
      at += attribute.bytes;
    }
  }
  return counts;
} catch (const std::out_of_range&) {
  return {};
}

}  // namespace ptxemu
