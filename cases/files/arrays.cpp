#include "cases/files/arrays.hpp"

#include <fmt/format.h>

#include <cstring>

#include "oracle/problem.hpp"

namespace attncheck {
namespace {

namespace fs = std::filesystem;

struct ElementInfo {
  std::string_view name;
  int bytes;
};

constexpr std::array<ElementInfo, 10> kElements{{{"fp16", 2},
                                                 {"bf16", 2},
                                                 {"fp32", 4},
                                                 {"fp64", 8},
                                                 {"bool", 1},
                                                 {"uint8", 1},
                                                 {"int32", 4},
                                                 {"int64", 8},
                                                 {"int16", 2},
                                                 {"uint16", 2}}};

template <class T>
double read_as(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return static_cast<double>(value);
}

bool names_folder(const fs::path& path) {
  return fs::is_directory(path) || !path.has_filename();
}

}  // namespace

int bytes_of(Element element) {
  return kElements.at(static_cast<std::size_t>(element)).bytes;
}

std::string_view name_of(Element element) {
  return kElements.at(static_cast<std::size_t>(element)).name;
}

std::optional<DType> float_type(Element element) {
  static_assert(int(Element::fp16) == int(DType::fp16) && int(Element::fp64) == int(DType::fp64));
  return element <= Element::fp64 ? std::optional(static_cast<DType>(element)) : std::nullopt;
}

double Array::operator[](Index i) const {
  const char* from = bytes.data() + i * bytes_of(element);
  if (const auto type = float_type(element)) {
    return load(*type, reinterpret_cast<const std::byte*>(from));
  }
  if (element == Element::int16) return read_as<std::int16_t>(from);
  if (element == Element::uint16) return read_as<std::uint16_t>(from);
  if (element == Element::int32) return read_as<std::int32_t>(from);
  return element == Element::int64 ? read_as<std::int64_t>(from) : read_as<std::uint8_t>(from);
}

std::string Array::shape_text() const {
  return fmt::format("({})", fmt::join(shape, ", "));
}

Index checked_bytes(const std::string& name, const Array& array) {
  if (array.shape.size() > 8) throw InputError("tensor '{}' has {} axes", name, array.shape.size());
  double elements = 1;
  for (const Index length : array.shape) {
    elements *= double(length);
    if (length < 0 || length > kMaxElements || elements > double(kMaxElements)) {
      throw InputError("tensor '{}' has shape {}, and the limit is {} elements", name,
                       array.shape_text(), kMaxElements);
    }
  }
  return static_cast<Index>(elements) * bytes_of(array.element);
}

void refuse_pickle(const fs::path& path) {
  throw InputError(
      "{} looks like a pickle, which is never loaded. If torch.save wrote it from a dict of "
      "tensors, "
      "convert it:\n  python -c \"import sys, torch, safetensors.torch as s; s.save_file({{n: "
      "t.detach().contiguous().clone() for n, t in torch.load(sys.argv[1], 'cpu', "
      "weights_only=True).items()}}, sys.argv[2])\" IN.pt OUT.safetensors",
      path.string());
}

Arrays read_arrays(const fs::path& path, const Wanted& wanted) {
  require_existing(path);
  if (fs::is_directory(path)) return read_npy_folder(path, wanted);
  if (!fs::is_regular_file(path)) throw InputError("{} is not a regular file", path.string());
  if (extension_of(path) == ".safetensors") return read_safetensors(path, wanted);
  if (extension_of(path) == ".npz") return read_npz(path, wanted);
  for (const char* pickled : {".pt", ".pth", ".bin", ".ckpt", ".pkl", ".pickle"}) {
    if (extension_of(path) == pickled) refuse_pickle(path);
  }
  throw InputError("{} is not a .safetensors file, an .npz file or a folder of .npy files",
                   path.string());
}

void check_output_path(const fs::path& path) {
  if (names_folder(path) || extension_of(path) == ".safetensors" || extension_of(path) == ".npz") {
    return;
  }
  throw InputError("{} must end in .safetensors or .npz, or in / for a folder of .npy files",
                   path.string());
}

void write_arrays(const fs::path& path, const Arrays& arrays) {
  check_output_path(path);
  if (names_folder(path)) {
    write_npy_folder(path, arrays);
  } else {
    (extension_of(path) == ".npz" ? write_npz : write_safetensors)(path, arrays);
  }
}

}  // namespace attncheck
