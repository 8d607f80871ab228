#include "gpu/emulator/runtime/fatbin.hpp"

#include <fatbinary_section.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>

#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/program.hpp"
#include "gpu/emulator/runtime/cubin.hpp"

namespace ptxemu {
namespace {

// NVIDIA does not publish this layout. It is what nvcc 12 and 13 write.
struct Header {
  u32 magic;
  u16 version;
  u16 header_bytes;
  u64 bytes;
};

struct EntryHeader {
  u16 kind;
  u16 version;
  u32 header_bytes;
  u64 padded_bytes;
  u32 compressed_bytes;
  std::array<u32, 2> unused;
  u32 arch;
  std::array<u32, 2> name;
  u64 flags;
  u64 reserved;
  u64 plain_bytes;
};

constexpr u32 kMagic = 0xba55ed50;
constexpr u16 kPtx = 1;
constexpr u16 kMachineCode = 2;
constexpr u64 kLz4 = 0x2000;
constexpr u64 kZstd = 0x8000;

struct Entry {
  EntryHeader header;
  const char* payload;
};

template <class T>
T read(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

std::string contents_of(const Entry& entry) {
  if ((entry.header.flags & (kLz4 | kZstd)) == 0) return {entry.payload, entry.header.padded_bytes};
  std::string bytes(entry.header.plain_bytes, '\0');
  if ((entry.header.flags & kLz4) != 0) {
    if (LZ4_decompress_safe(entry.payload, bytes.data(), int(entry.header.compressed_bytes),
                            int(bytes.size())) < 0) {
      throw Unmodelled("bad device code: it is not valid LZ4");
    }
    return bytes;
  }
  const std::size_t result =
      ZSTD_decompress(bytes.data(), bytes.size(), entry.payload, entry.header.compressed_bytes);
  if (ZSTD_isError(result) != 0) throw Unmodelled("bad device code: {}", ZSTD_getErrorName(result));
  return bytes;
}

std::vector<Entry> entries_of(const void* wrapper, u16 kind) {
  const auto* outer = static_cast<const __fatBinC_Wrapper_t*>(wrapper);
  const auto* start = reinterpret_cast<const char*>(outer->data);
  if (outer->magic != FATBINC_MAGIC || read<Header>(start).magic != kMagic) {
    throw Unmodelled("the library's device code is in an unknown format");
  }
  const auto header = read<Header>(start);
  std::vector<Entry> entries;
  for (u64 at = 0; at < header.bytes;) {
    const char* place = start + header.header_bytes + at;
    const auto entry = read<EntryHeader>(place);
    if (entry.kind == kind) entries.push_back({entry, place + entry.header_bytes});
    at += entry.header_bytes + entry.padded_bytes;
  }
  return entries;
}

}  // namespace

std::string extract_ptx(const void* wrapper, unsigned arch) {
  const std::vector<Entry> entries = entries_of(wrapper, kPtx);
  if (entries.empty()) {
    throw Unmodelled("the library holds no PTX: build it with -arch=sm_80, and without -rdc");
  }
  const auto distance = [arch](const Entry& e) {
    return e.header.arch <= arch ? arch - e.header.arch : e.header.arch;
  };
  // Of sm_90 and sm_90a, a GPU takes the second, and the first may hold only a trap.
  const unsigned least = distance(std::ranges::min(entries, {}, distance));
  std::string text;
  for (const Entry& entry : entries) {
    const bool is_found = text.find(fmt::format(".target sm_{}a", arch)) != std::string::npos;
    if (distance(entry) == least && !is_found) text = contents_of(entry);
  }
  text.resize(std::strlen(text.c_str()));
  return text;
}

std::map<std::string, int> extract_registers(const void* wrapper, unsigned arch) {
  std::vector<Entry> entries = entries_of(wrapper, kMachineCode);
  std::erase_if(entries, [arch](const Entry& e) {
    return e.header.arch > arch || e.header.arch / 10 != arch / 10;
  });
  if (entries.empty()) return {};
  return registers_in(
      contents_of(std::ranges::max(entries, {}, [](const Entry& e) { return e.header.arch; })));
}

}  // namespace ptxemu
