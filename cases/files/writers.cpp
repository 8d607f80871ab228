#include "cases/files/writers.hpp"

#include <algorithm>
#include <utility>

#include "cases/stored_call.hpp"
#include "oracle/merge.hpp"
#include "support/parallel.hpp"

namespace attncheck {
namespace {

Array to_array(const FileLayout& layout, Operand operand, const Tensor& tensor, DType type) {
  const int width = bytes_of(type);
  const Strides strides = layout.strides(operand, tensor.shape());
  std::string bytes(tensor.values().size() * width, 0);
  auto* data = reinterpret_cast<std::byte*>(bytes.data());
  for_each_row(tensor.shape(), [&](Index b, Index h, Index i) {
    const std::span<const double> row = tensor.row(b, h, i);
    std::byte* to = data + width * strides.offset({b, h, i});
    if (type == DType::fp64) {
      std::ranges::copy(std::as_bytes(row), to);
    } else {
      for (const double x : row) store(type, x, std::exchange(to, to + width));
    }
  });
  return {type, layout.axes(operand, tensor.shape()), Bytes(std::move(bytes))};
}

/// A merge's outputs get the shape that the kernel gives them.
Array output_array(const FileLayout& layout, const Problem& problem, Operand output,
                   const Tensor& tensor, DType type) {
  if (!problem.is_merge()) return to_array(layout, output, tensor, type);
  Tensor reshaped = tensor;
  reshaped.reshape(shape_of(as_called(problem), output));
  return to_array(layout, output, reshaped, type);
}

/// A part's LSE that is in base 2 has no exact float32, so it is saved in 64 bits.
DType saved_type(const Problem& problem, Operand operand) {
  return operand == Operand::lse_parts ? DType::fp64 : dtype_of(problem, operand);
}

template <class T>
std::string flag_value(const T& value) {
  return fmt::format("{}", value);
}

std::string flag_value(Causal mask) {
  return std::string(name_of(mask));
}

std::string flag_value(Window window) {
  return fmt::format("{},{}", window.left, window.right);
}

}  // namespace

Arrays output_arrays(const ProblemFile& like, const Outputs& outputs, std::string_view suffix) {
  // Most of the time goes to the first touch of new memory, which threads can share.
  PerOperand<Array> made;
  parallel_for(std::ssize(kOutputs), [&](Index n) {
    const Operand output = kOutputs[n];
    if (!outputs[output]) return;
    made[output] = output_array(like.layout, like.problem, output, outputs[output], DType::fp64);
  });
  Arrays arrays;
  for (const Operand output : kOutputs) {
    if (!outputs[output]) continue;
    Array& array = arrays[fmt::format("{}{}", name_of(output), suffix)] = std::move(made[output]);
    if (output == Operand::dbias) array.shape = like.bias_axes;
  }
  return arrays;
}

void write_case_file(const std::filesystem::path& path, const Problem& problem,
                     const Inputs& inputs, const Outputs& outputs, const Conventions& conventions) {
  Setup setup{problem};
  setup.problem.cache.v_in_k = false;  // a file has no views
  // The reader knows an empty part only by an infinite LSE.
  const StoredCall call(setup, inputs,
                        {.lse_base_2 = conventions.lse_base_2,
                         .reads_padding = conventions.reads_padding,
                         .finite_cache = conventions.finite_cache,
                         .finite_before_window = conventions.finite_before_window});
  const FileLayout layout{Layout::bshd, problem.packed() ? 3U : 4U};
  Arrays arrays;
  const auto add = [&](Operand operand, const Tensor& tensor) {
    const bool has_pages = is_key_side(operand) && problem.cache.page > 0;
    Array& array = arrays[std::string(name_of(operand))] =
        to_array(has_pages ? FileLayout{} : layout, operand, tensor, saved_type(problem, operand));
    if (!problem.is_merge()) return;
    array.shape[0] = problem.batch;
    array.shape.insert(array.shape.begin(), problem.keys);
  };
  call.for_each(add);
  if (inputs[Operand::keep]) add(Operand::keep, inputs[Operand::keep]);
  for (const Operand output : kOutputs) {
    if (!outputs[output]) continue;
    arrays[std::string(name_of(output))] =
        output_array(layout, problem, output, outputs[output], dtype_of(problem, output));
  }
  write_arrays(path, arrays);
}

std::vector<std::string> options_for(const Problem& problem, const Conventions& conventions) {
  std::vector<std::string> words;
  const auto add = [&](bool wanted, std::string_view flag, const auto& value) {
    if (wanted) words.insert(words.end(), {std::string(flag), flag_value(value)});
  };
  for (const Option& option : all_options()) {
    const bool wanted = option.describes_files() && option.is_used(problem);
    std::visit([&](auto value) { add(wanted, fmt::format("--{}", option.name), value); },
               option.field.get(problem));
  }
  add(conventions.lse_base_2, "--lse-base", 2);
  add(conventions.empty_row_lse != -HUGE_VAL, "--empty-lse", conventions.empty_row_lse);
  add(conventions.alibi_by_key, "--alibi-lse", "key");
  return words;
}

}  // namespace attncheck
