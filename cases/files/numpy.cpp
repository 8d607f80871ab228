// A .npy file is a short header, written as a Python dictionary, and then the data. An .npz file is
// a zip archive of them. Pickled arrays are refused, never loaded.

#include <fmt/ranges.h>
#include <zip.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <fstream>
#include <list>
#include <memory>
#include <ranges>

#include "cases/files/arrays.hpp"
#include "support/atomic_write.hpp"

namespace attncheck {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMagic = "\x93NUMPY";

// NumPy's own limit is 10,000.
constexpr std::uint32_t kMaxHeaderBytes = 65'535;

// NumPy has no bfloat16, so that of ml_dtypes is saved as two raw bytes. One raw byte may be any of
// its FP8 types but E5M2, so it is read as uint8, which comes first here.
constexpr auto kTypeCodes = std::to_array<TypeName>({
    {DType::fp16, "<f2"},
    {DType::bf16, "<V2"},
    {DType::fp32, "<f4"},
    {DType::fp64, "<f8"},
    {DType::boolean, "|b1"},
    {DType::uint8, "|u1"},
    {DType::uint8, "<V1"},
    {DType::e4m3, "<V1"},
    {DType::e5m2, "<f1"},
    {DType::int16, "<i2"},
    {DType::uint16, "<u2"},
    {DType::int32, "<i4"},
    {DType::int64, "<i8"},
});

// Deflate cannot do better.
constexpr std::uint64_t kMostCompression = 1032;

/// Reads up to `bytes` bytes, and returns how many there were.
using Source = std::function<Index(char* to, Index bytes)>;

/// The text after 'key': in the header, up to `close`.
std::string_view field(const std::string& name, std::string_view header, std::string_view key,
                       std::string_view open, char close) {
  std::size_t begin = header.find(fmt::format("'{}':", key));
  if (begin != std::string_view::npos) {
    begin = header.find_first_not_of(' ', begin + key.size() + 3);
  }
  if (begin == std::string_view::npos || !header.substr(begin).starts_with(open)) {
    throw InputError("tensor '{}' has a .npy header without a plain '{}'", name, key);
  }
  header.remove_prefix(begin + open.size());
  return header.substr(0, header.find(close));
}

std::vector<Index> parse_shape(const std::string& name, std::string_view text) {
  std::vector<Index> shape;
  for (const char* at = text.begin(); at != text.end();) {
    if (*at == ' ' || *at == ',') {
      ++at;
      continue;
    }
    const auto [end, error] = std::from_chars(at, text.end(), shape.emplace_back());
    if (error != std::errc{}) throw InputError("tensor '{}' has a malformed shape", name);
    at = end;
  }
  return shape;
}

/// Reorders an array from Fortran's order, first axis fastest, to C's.
void reorder(const Array& array, std::string& bytes) {
  const std::string from = bytes;
  const Index width = bytes_of(array.dtype);
  for (Index i = 0; i < std::ssize(bytes) / width; ++i) {
    Index rest = i;
    Index source = 0;
    for (const Index length : std::views::reverse(array.shape)) {
      source = source * length + rest % length;
      rest /= length;
    }
    std::memcpy(&bytes[i * width], &from[source * width], width);
  }
}

/// `available` is the size of the whole .npy file.
Array read_npy(const std::string& name, const Source& source, std::uint64_t available, Part part) {
  const auto take = [&](std::uint64_t bytes) {
    std::string text(bytes <= available ? bytes : 0, '\0');
    if (bytes > available || source(text.data(), std::ssize(text)) != std::ssize(text)) {
      throw InputError("tensor '{}' is truncated or damaged", name);
    }
    available -= bytes;
    return text;
  };
  const std::string start = take(kMagic.size() + 2);
  if (!start.starts_with(kMagic)) throw InputError("tensor '{}' is not in the .npy format", name);
  const std::string length = take(start[kMagic.size()] == 1 ? 2 : 4);
  std::uint32_t header_bytes = 0;
  std::memcpy(&header_bytes, length.data(), length.size());
  if (header_bytes > kMaxHeaderBytes) throw InputError("tensor '{}' has an oversized header", name);
  const std::string header = take(header_bytes);

  const std::string_view code = field(name, header, "descr", "'", '\'');
  const auto* found = std::ranges::find_if(kTypeCodes, [&](const TypeName& known) {
    return code.size() == 3 && code.substr(1) == known.name.substr(1);
  });
  if (found == kTypeCodes.end()) {
    throw InputError("tensor '{}' has the unsupported type '{}'", name, code);
  }
  Array array{found->dtype, parse_shape(name, field(name, header, "shape", "(", ')')), {}};
  const Index bytes = checked_bytes(name, array);
  if (part == Part::header) return array;
  std::string data = take(bytes);
  if (available != 0) {
    throw InputError("tensor '{}' has {} bytes more than its shape {} calls for", name, available,
                     array.shape_text());
  }
  const Index width = bytes_of(array.dtype);
  for (auto at = data.begin(); code[0] == '>' && at != data.end(); at += width) {
    std::reverse(at, at + width);
  }
  if (field(name, header, "fortran_order", "", ',').starts_with("True")) reorder(array, data);
  array.bytes = Bytes(std::move(data));
  return array;
}

std::string npy_header(const Array& array) {
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 std::ranges::find(kTypeCodes, array.dtype, &TypeName::dtype)->name,
                                 fmt::join(array.shape, ", "), array.shape.size() == 1 ? "," : "");
  constexpr std::size_t kPrefix = kMagic.size() + 4;
  text.resize((kPrefix + text.size() + 64) / 64 * 64 - kPrefix, ' ');  // keeps the data aligned
  text.back() = '\n';
  return std::string(kMagic) + std::string{1, 0, char(text.size() % 256), char(text.size() / 256)} +
         text;
}

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Array read_npy_file(const std::string& name, const fs::directory_entry& entry, Part part) {
  if (!entry.is_regular_file()) throw InputError("tensor '{}' is not a regular file", name);
  std::ifstream file(entry.path(), std::ios::binary);
  if (!file) throw InputError("cannot read {}", entry.path().string());
  const Source source = [&](char* to, Index bytes) { return file.read(to, bytes).gcount(); };
  return read_npy(name, source, entry.file_size(), part);
}

Array read_member(const std::string& name, const Archive& archive, const zip_stat_t& entry,
                  std::uint64_t archive_bytes, Part part) {
  const std::uint64_t stored = std::min<std::uint64_t>(entry.comp_size, archive_bytes);
  if (entry.size > stored * (entry.comp_method == ZIP_CM_STORE ? 1 : kMostCompression)) {
    throw InputError("tensor '{}' is damaged: it claims {} bytes, which {} cannot hold", name,
                     entry.size, stored);
  }
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive.get(), entry.index, 0), zip_fclose);
  if (!file) throw InputError("cannot read tensor '{}': {}", name, zip_strerror(archive.get()));
  const Source source = [&](char* to, Index bytes) { return zip_fread(file.get(), to, bytes); };
  Array array = read_npy(name, source, entry.size, part);
  // The checksum is compared only by a read at the end.
  char extra = 0;
  if (part == Part::whole && source(&extra, 1) != 0) {
    throw InputError("tensor '{}' is damaged: its checksum is wrong", name);
  }
  return array;
}

}  // namespace

Arrays read_npy_folder(const fs::path& path, const Wanted& wanted, Part part) {
  Arrays arrays;
  for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
    const std::string name = entry.path().stem().string();
    if (extension_of(entry.path()) != ".npy" || !wanted(name)) continue;
    add_array(arrays, name, part, [&] { return read_npy_file(name, entry, part); });
  }
  return arrays;
}

void write_npy_folder(const fs::path& path, const Arrays& arrays) {
  for (const auto& [name, array] : arrays) {
    write_atomically(path / (name + ".npy"), {npy_header(array), array.bytes.view()});
  }
}

Arrays read_npz(const fs::path& path, const Wanted& wanted, Part part) {
  const Archive archive(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) throw InputError("{} is truncated, or is not an .npz file", path.string());

  Arrays arrays;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    zip_stat_t entry;
    if (zip_stat_index(archive.get(), i, 0, &entry) != 0) {
      throw InputError("{} is damaged", path.string());
    }
    const fs::path member = entry.name;
    const std::string name = fs::path(member).replace_extension().string();
    if (member.filename() == "data.pkl") refuse_pickle(path);
    if (extension_of(member) != ".npy" || !wanted(name)) continue;
    add_array(arrays, name, part,
              [&] { return read_member(name, archive, entry, fs::file_size(path), part); });
  }
  return arrays;
}

void write_npz(const fs::path& path, const Arrays& arrays) {
  create_folder(path.parent_path());
  Archive archive(zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr), zip_discard);
  if (!archive) throw InputError("cannot write {}", path.string());
  const auto check = [&](bool fine) {
    if (!fine) throw InputError("cannot write {}: {}", path.string(), zip_strerror(archive.get()));
  };

  std::list<std::string> members;  // libzip reads them when the archive is closed
  for (const auto& [name, array] : arrays) {
    const std::string& member = members.emplace_back(npy_header(array).append(array.bytes.view()));
    zip_source_t* source = zip_source_buffer(archive.get(), member.data(), member.size(), 0);
    const zip_int64_t index = zip_file_add(archive.get(), (name + ".npy").c_str(), source, 0);
    if (index < 0) zip_source_free(source);
    check(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
  }
  // libzip writes beside the target and then renames.
  check(zip_close(archive.get()) == 0);
  std::ignore = archive.release();
}

}  // namespace attncheck
