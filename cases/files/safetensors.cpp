// A .safetensors file is an 8-byte length, a JSON header of that length, and then the data.

#include <fstream>
#include <nlohmann/json.hpp>

#include "cases/files/arrays.hpp"
#include "support/atomic_write.hpp"

namespace attncheck {
namespace {

using Json = nlohmann::json;

// The format's own limit.
constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;

constexpr auto kTypeNames = std::to_array<TypeName>({
    {DType::fp16, "F16"},
    {DType::bf16, "BF16"},
    {DType::fp32, "F32"},
    {DType::e4m3, "F8_E4M3"},
    {DType::e5m2, "F8_E5M2"},
    {DType::fp64, "F64"},
    {DType::boolean, "BOOL"},
    {DType::uint8, "U8"},
    {DType::int16, "I16"},
    {DType::uint16, "U16"},
    {DType::int32, "I32"},
    {DType::int64, "I64"},
});

struct Entry {
  Array array;
  std::uint64_t begin;
  std::uint64_t end;
};

Entry parse_entry(const std::string& name, const Json& json) {
  const auto are_counts = [&](const char* key) {
    return json.contains(key) && json[key].is_array() &&
           std::ranges::all_of(json[key], [](const Json& n) { return n.is_number_unsigned(); });
  };
  if (!are_counts("shape") || !are_counts("data_offsets") || json["data_offsets"].size() != 2 ||
      !json.contains("dtype") || !json["dtype"].is_string()) {
    throw InputError("the header entry of tensor '{}' is malformed", name);
  }
  const auto type = json["dtype"].get<std::string>();
  if (type.ends_with("FNUZ")) refuse_fnuz(name, type);
  const auto* found = std::ranges::find(kTypeNames, type, &TypeName::name);
  if (found == kTypeNames.end()) {
    throw InputError("tensor '{}' has the unsupported type {}", name, type);
  }
  return {{found->dtype, json["shape"].get<std::vector<Index>>(), {}},
          json["data_offsets"][0],
          json["data_offsets"][1]};
}

}  // namespace

Arrays read_safetensors(const std::filesystem::path& path, const Wanted& wanted, Part part) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError("cannot read {}", path.string());
  const std::uint64_t file_bytes = std::filesystem::file_size(path);
  std::uint64_t header_bytes = 0;
  file.read(reinterpret_cast<char*>(&header_bytes), sizeof header_bytes);
  // torch.save writes a zip archive, whatever the file is called.
  constexpr std::uint32_t kZipMagic = 0x04034b50;
  if (header_bytes > file_bytes && static_cast<std::uint32_t>(header_bytes) == kZipMagic) {
    refuse_pickle(path);
  }
  if (!file || header_bytes > std::min(kMaxHeaderBytes, file_bytes - sizeof header_bytes)) {
    throw InputError("{} is truncated inside its header, or is not a safetensors file",
                     path.string());
  }
  std::string text(header_bytes, '\0');
  file.read(text.data(), std::ssize(text));
  const Json header = Json::parse(text, refuse_deep_nesting<Json>, false);
  if (!header.is_object()) throw InputError("the header of {} is not a JSON object", path.string());

  const std::uint64_t start = sizeof header_bytes + header_bytes;
  const auto read = [&](const std::string& name, const Json& json) {
    auto [array, begin, end] = parse_entry(name, json);
    const Index bytes = checked_bytes(name, array);
    if (part == Part::header) return array;
    if (end < begin || end - begin != std::uint64_t(bytes)) {
      throw InputError("tensor '{}' of shape {} needs {} bytes, but the header gives it {} to {}",
                       name, array.shape_text(), bytes, begin, end);
    }
    if (end > file_bytes - start) {
      throw InputError("{} is truncated: tensor '{}' ends {} bytes past the end of the file",
                       path.string(), name, end - (file_bytes - start));
    }
    std::string data(bytes, '\0');
    file.seekg(static_cast<std::streamoff>(start + begin));
    if (!file.read(data.data(), bytes)) throw InputError("cannot read tensor '{}'", name);
    array.bytes = Bytes(std::move(data));
    return array;
  };
  Arrays arrays;
  for (const auto& entry : header.items()) {
    const std::string& name = entry.key();
    if (name == "__metadata__" || !wanted(name)) continue;
    add_array(arrays, name, part, [&] { return read(name, entry.value()); });
  }
  return arrays;
}

void write_safetensors(const std::filesystem::path& path, const Arrays& arrays) {
  Json header = Json::object();
  std::size_t offset = 0;
  for (const auto& [name, array] : arrays) {
    header[name] = {{"dtype", std::ranges::find(kTypeNames, array.dtype, &TypeName::dtype)->name},
                    {"shape", array.shape},
                    {"data_offsets", {offset, offset + array.bytes.size()}}};
    offset += array.bytes.size();
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');  // keeps the data aligned
  const std::uint64_t length = text.size();

  std::vector<std::string_view> parts{{reinterpret_cast<const char*>(&length), sizeof length},
                                      text};
  for (const auto& [name, array] : arrays) parts.push_back(array.bytes.view());
  write_atomically(path, parts);
}

}  // namespace attncheck
