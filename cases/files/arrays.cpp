#include "cases/files/arrays.hpp"

#include <fmt/format.h>

#include "oracle/problem.hpp"

namespace attncheck {
namespace {

namespace fs = std::filesystem;

bool names_folder(const fs::path& path) {
  return fs::is_directory(path) || !path.has_filename();
}

}  // namespace

double Array::operator[](Index i) const {
  return load(dtype, reinterpret_cast<const std::byte*>(bytes.data()) + i * bytes_of(dtype));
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
