#include "cases/files/arrays.hpp"

#include <fmt/ranges.h>

#include <cstring>

#include "cases/files/names.hpp"
#include "oracle/problem.hpp"

namespace attncheck {
namespace {

namespace fs = std::filesystem;

// 32 GiB of 16-bit values, which is more than one layer's cache takes on any GPU.
constexpr Index kMaxCacheElements = Index{1} << 34;

/// The value of each pattern of bits of a narrow type. Looking them up is many times faster than
/// load().
template <DType Type, class Bits>
void look_up(const char* from, std::span<double> to) {
  static const std::vector<float> kValues = [] {
    std::vector<float> values(std::size_t{1} << (8 * sizeof(Bits)));
    for (std::size_t n = 0; n < values.size(); ++n) {
      const auto bits = Bits(n);
      values[n] = float(load(Type, reinterpret_cast<const std::byte*>(&bits)));
    }
    return values;
  }();
  for (double& x : to) {
    Bits bits = 0;
    std::memcpy(&bits, from, sizeof bits);
    x = kValues[bits];
    from += sizeof bits;
  }
}

bool names_folder(const fs::path& path) {
  return fs::is_directory(path) || !path.has_filename();
}

}  // namespace

Bytes::Bytes(std::string own)
    : owner_(std::make_shared<const std::string>(std::move(own))), view_(*owner_) {}

Bytes Bytes::part(Index first, Index count) const {
  Bytes some = *this;
  some.view_ = view_.substr(first, count);
  return some;
}

void Array::read(Index first, std::span<double> to) const {
  const char* from = bytes.data() + first * bytes_of(dtype);
  switch (dtype) {
    case DType::fp16: look_up<DType::fp16, std::uint16_t>(from, to); break;
    case DType::bf16: look_up<DType::bf16, std::uint16_t>(from, to); break;
    case DType::e4m3: look_up<DType::e4m3, std::uint8_t>(from, to); break;
    case DType::e5m2: look_up<DType::e5m2, std::uint8_t>(from, to); break;
    default:
      for (double& x : to) x = (*this)[first++];
  }
}

double Array::operator[](Index i) const {
  return load(dtype, reinterpret_cast<const std::byte*>(bytes.data()) + i * bytes_of(dtype));
}

std::string Array::shape_text() const {
  return fmt::format("({})", fmt::join(shape, ", "));
}

Index checked_bytes(const std::string& name, const Array& array) {
  if (array.shape.size() > 8) throw InputError("tensor '{}' has {} axes", name, array.shape.size());
  const std::optional<Operand> operand = operand_called(name);
  const Index limit =
      operand == Operand::k || operand == Operand::v ? kMaxCacheElements : kMaxElements;
  double elements = 1;
  for (const Index length : array.shape) {
    elements *= double(length);
    if (length < 0 || length > kMaxElements || elements > double(limit)) {
      throw InputError("tensor '{}' has shape {}, and the limit is {} elements", name,
                       array.shape_text(), limit);
    }
  }
  return static_cast<Index>(elements) * bytes_of(array.dtype);
}

void add_array(Arrays& arrays, const std::string& name, Part part,
               const std::function<Array()>& read) {
  try {
    arrays[name] = read();
  } catch (const InputError&) {
    if (part == Part::whole) throw;
  }
}

void refuse_fnuz(std::string_view name, std::string_view type) {
  throw InputError(
      "tensor '{}' is {}, and the fnuz types of FP8 are not supported; only float8_e4m3fn and "
      "float8_e5m2 are",
      name, type);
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

Arrays read_arrays(const fs::path& path, const Wanted& wanted, Part part) {
  require_existing(path);
  if (fs::is_directory(path)) return read_npy_folder(path, wanted, part);
  if (!fs::is_regular_file(path)) throw InputError("{} is not a regular file", path.string());
  if (extension_of(path) == ".safetensors") return read_safetensors(path, wanted, part);
  if (extension_of(path) == ".npz") return read_npz(path, wanted, part);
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
