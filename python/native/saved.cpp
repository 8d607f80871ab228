// assert_close() and reference(): tensors that the caller has.

#include "gate/run/saved.hpp"

#include "cases/files/writers.hpp"
#include "gate/judge/judge.hpp"
#include "python/native/binding.hpp"

namespace attncheck::python {
namespace {

using Tensors = std::map<std::string, AnyArray>;
using Name = std::optional<std::string>;

/// `bf16` names the tensors of 16-bit integers that stand for that type.
Arrays arrays_in(const Tensors& tensors, const nb::dict& options) {
  Arrays arrays;
  for (const auto& [name, tensor] : tensors) arrays[name] = to_array(name, tensor);
  for (const auto& name : entry<std::vector<std::string>>(options, "bf16")) {
    arrays.at(name).dtype = DType::bf16;
  }
  return arrays;
}

FileOptions reading_in(const nb::dict& options) {
  FileOptions file{.values = file_options_in(options)};
  if (const auto name = entry<Name>(options, "layout")) {
    file.layout = choose("layout", *name, kLayouts);
  }
  if (const auto name = entry<Name>(options, "dtype")) {
    file.dtype = choose("dtype", *name, kKernelTypes);
  }
  return file;
}

/// Without bounds, float64 inputs need no kernel type.
ProblemFile read(const Tensors& tensors, const nb::dict& options, bool bounded) {
  Arrays arrays = arrays_in(tensors, options);
  FileOptions file = reading_in(options);
  if (!bounded && !file.dtype && arrays.at("q").dtype == DType::fp64) file.dtype = DType::fp64;
  return read_problem(std::move(arrays), file);
}

std::pair<std::string, std::string> check(const Tensors& tensors, const nb::dict& options) {
  const Arrays arrays = arrays_in(tensors, options);
  const SavedOutputsCheck saved{.name = "tensors",
                                .device = "given outputs; no kernel was run",
                                .file = reading_in(options),
                                .conventions = conventions_in(options),
                                .options = {profile_in(options)}};
  const nb::gil_scoped_release unlocked;
  return render(check_saved([&] { return SavedTensors{arrays}; }, saved));
}

nb::dict reference(const Tensors& tensors, const nb::dict& options, bool bounded) {
  const ProblemFile file = read(tensors, options, bounded);
  const Conventions conventions = conventions_in(options);
  const Profile profile = profile_in(options);
  Arrays arrays;
  {
    const nb::gil_scoped_release unlocked;
    Reference found = bounded ? bounded_attention(file.problem, file.inputs, profile)
                              : Reference{fast_attention(file.problem, file.inputs)};
    apply_conventions(file.problem, conventions, found);
    arrays = output_arrays(file, found.values, "");
    if (bounded) arrays.merge(output_arrays(file, found.bounds, "_bound"));
  }
  nb::dict result;
  for (const auto& [name, array] : arrays) {
    const std::span values(reinterpret_cast<const double*>(array.bytes.data()), array.size());
    result[name.c_str()] = to_numpy(values, array.shape);
  }
  return result;
}

}  // namespace

void bind_saved(nb::module_& module) {
  module.def("check", check);
  module.def("reference", reference);
}

}  // namespace attncheck::python
