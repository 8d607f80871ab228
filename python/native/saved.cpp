// assert_close() and reference(): tensors that the caller has.

#include "gate/run/saved.hpp"

#include "cases/files/names.hpp"
#include "cases/files/writers.hpp"
#include "gate/judge/judge.hpp"
#include "gate/judge/sampling.hpp"
#include "gate/judge/solution.hpp"
#include "python/native/binding.hpp"

namespace attncheck::python {
namespace {

using Tensors = std::map<std::string, AnyArray>;
using Name = std::optional<std::string>;

/// `bits` gives the type of each tensor of integers that stand for its bits.
Arrays arrays_in(const Tensors& tensors, const nb::dict& options) {
  Arrays arrays;
  for (const auto& [name, tensor] : tensors) arrays[name] = to_array(name, tensor);
  for (const auto& [name, type] : entry<std::map<std::string, std::string>>(options, "bits")) {
    if (type.ends_with("fnuz")) refuse_fnuz(name, type);
    arrays.at(name).dtype = choose("dtype", type, kKernelTypes);
  }
  return arrays;
}

Name usual_name(const std::string& name) {
  const std::optional<Operand> operand = operand_called(name);
  return operand ? Name(name_of(*operand)) : std::nullopt;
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
  file.conventions = conventions_in(options);
  file.purpose = Purpose::reference;
  const DType type = arrays.at(arrays.contains("o_parts") ? "o_parts" : "q").dtype;
  if (!bounded && !file.dtype && type == DType::fp64) file.dtype = DType::fp64;
  return read_problem(std::move(arrays), file);
}

std::pair<std::string, std::string> check(const Tensors& tensors, const nb::dict& options) {
  const Arrays arrays = arrays_in(tensors, options);
  const auto rows = entry<Index>(options, "rows");
  if (rows != 0 && rows < kLeastSampledRows) {
    throw InputError("rows must be at least {}, not {}", kLeastSampledRows, rows);
  }
  SavedOutputsCheck saved{.name = "tensors",
                          .device = "given outputs; no kernel was run",
                          .file = reading_in(options),
                          .conventions = conventions_in(options),
                          .options = {.profile = profile_in(options), .rows = rows},
                          .diagnose = entry<bool>(options, "diagnose")};
  saved.file.rows = rows;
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
    Reference found = reference_for(file, bounded ? std::optional(profile) : std::nullopt);
    apply_conventions(file.problem, conventions, found);
    arrays = output_arrays(file, found.values, "");
    if (bounded) arrays.merge(output_arrays(file, found.bounds, "_bound"));
  }
  nb::dict result;
  for (auto& [name, array] : arrays) result[name.c_str()] = to_numpy(std::move(array));
  return result;
}

/// Writes a tensor file, and gives the words that `attncheck check` needs beside it.
std::vector<std::string> save(const nb::bytes& path, const Tensors& tensors,
                              const nb::dict& options) {
  const Arrays arrays = arrays_in(tensors, options);
  write_arrays(std::string(path.c_str(), path.size()), arrays);
  Problem problem{.head_size = arrays.at("q").shape.back()};
  set_options(problem, file_options_in(options));
  return options_for(problem, conventions_in(options));
}

}  // namespace

void bind_saved(nb::module_& module) {
  module.def("usual_name", usual_name);
  module.def("check", check);
  module.def("save", save);
  module.def("reference", reference);
}

}  // namespace attncheck::python
