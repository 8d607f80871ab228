#include "cases/files/writers.hpp"

namespace attncheck {
namespace {

Array to_array(const FileLayout& layout, Operand operand, const Tensor& tensor, DType type) {
  const int bytes = bytes_of(type);
  const Strides strides = layout.strides(operand, tensor.shape());
  Array array{type, layout.axes(operand, tensor.shape()),
              std::string(tensor.values().size() * bytes, 0)};
  auto* data = reinterpret_cast<std::byte*>(array.bytes.data());
  for_each_position(tensor.shape(), [&](const Position& at) {
    store(type, tensor[at], data + bytes * strides.offset(at));
  });
  return array;
}

/// The slopes and offsets are small, and are saved in 64 bits.
DType saved_type(const Problem& problem, Operand operand) {
  const DType type = dtype_of(problem, operand);
  if (has_channels(operand) || is_output(operand)) return type;
  return is_floating(type) ? DType::fp64 : DType::int64;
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
  Arrays arrays;
  for (const Operand output : kOutputs) {
    if (!outputs[output]) continue;
    arrays[fmt::format("{}{}", name_of(output), suffix)] =
        to_array(like.layout, output, outputs[output], DType::fp64);
  }
  return arrays;
}

void write_case_file(const std::filesystem::path& path, const Problem& problem,
                     const Inputs& inputs, const Outputs& outputs) {
  const FileLayout layout{Layout::bshd, problem.packed() ? 3U : 4U};
  Arrays arrays;
  const auto add = [&](Operand operand, const Tensor& tensor) {
    arrays[std::string(name_of(operand))] =
        to_array(layout, operand, tensor, saved_type(problem, operand));
  };
  for_each_input(problem, inputs, add);
  for (const Operand output : kOutputs) {
    if (outputs[output]) add(output, outputs[output]);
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
