#include "cases/files/writers.hpp"

#include <cstring>

namespace attncheck {
namespace {

Array scatter(const Tensor& tensor, DType type, std::vector<Index> axes, const Strides& strides) {
  const int bytes = format_of(type).bytes;
  Array array{element_of(type), std::move(axes), std::string(tensor.values().size() * bytes, 0)};
  auto* data = reinterpret_cast<std::byte*>(array.bytes.data());
  for_each_position(tensor.shape(), [&](const Position& at) {
    store(type, tensor[at], data + bytes * strides.offset(at));
  });
  return array;
}

Array output_array(const FileLayout& layout, const Problem& problem, Output output,
                   const Tensor& tensor, DType type) {
  return scatter(tensor, type, layout.axes(problem, output),
                 layout.strides(tensor.shape(), output == Output::lse));
}

template <class T>
Array plain_array(Element element, std::vector<Index> axes, const std::vector<T>& values) {
  Array array{element, std::move(axes), std::string(values.size() * sizeof(T), 0)};
  std::memcpy(array.bytes.data(), values.data(), array.bytes.size());
  return array;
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
  for (const Output output : kOutputs) {
    if (is_gradient(output) && !like.inputs.d_o) continue;
    arrays[fmt::format("{}{}", name_of(output), suffix)] =
        output_array(like.layout, like.problem, output, outputs[output], DType::fp64);
  }
  return arrays;
}

void write_case_file(const std::filesystem::path& path, const Problem& problem,
                     const Inputs& inputs, const KernelOutputs& outputs) {
  const FileLayout layout{Layout::bshd, problem.packed() ? 3U : 4U};
  Arrays arrays;
  const auto add_input = [&](const char* name, const Tensor& tensor) {
    arrays[name] = scatter(tensor, problem.dtype, layout.axes(tensor.shape()),
                           layout.strides(tensor.shape(), false));
  };
  add_input("q", inputs.q);
  add_input("k", inputs.k);
  add_input("v", inputs.v);
  if (inputs.d_o) add_input("do", *inputs.d_o);
  if (!problem.alibi_slopes.empty()) {
    arrays["alibi_slopes"] =
        plain_array(Element::fp64, {problem.sequences(), problem.heads}, problem.alibi_slopes);
  }
  if (problem.packed()) {
    const std::vector<Index> axes{problem.sequences() + 1};
    arrays["cu_seqlens_q"] = plain_array(Element::int64, axes, problem.cu_seqlens_q);
    arrays["cu_seqlens_k"] = plain_array(Element::int64, axes, problem.cu_seqlens_k);
  }
  for (const Output output : kOutputs) {
    if (!outputs[output]) continue;
    arrays[std::string(name_of(output))] =
        output_array(layout, problem, output, *outputs[output], dtype_of(problem, output));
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
