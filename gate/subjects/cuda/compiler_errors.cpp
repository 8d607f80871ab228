#include "gate/subjects/cuda/compiler_errors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <vector>

namespace attncheck {
namespace {

using Phrases = std::initializer_list<std::string_view>;

constexpr std::size_t kMostLines = 8;
constexpr std::size_t kLongestLine = 400;

bool has_any(std::string_view text, Phrases phrases) {
  return std::ranges::any_of(
      phrases, [&](std::string_view phrase) { return text.find(phrase) != std::string::npos; });
}

/// As nvcc, its host compiler, ptxas and the linker write them.
bool starts_error(const std::string& line) {
  return has_any(line, {": error", "fatal error", "; error ", "; fatal ",
                        " fatal   :", " error   :", "ld: ", "multiple definition"});
}

/// The first error, without the candidates and other notes that follow it.
std::string first_error(const std::vector<std::string>& lines) {
  auto line = std::ranges::find_if(lines, starts_error);
  if (line == lines.end()) line = lines.begin();
  std::string text;
  for (std::size_t n = 0; n < kMostLines && line != lines.end(); ++n, ++line) {
    const bool is_next = starts_error(*line) || has_any(*line, {": note", ": warning"});
    if (n > 0 && (line->empty() || is_next)) break;
    text += line->substr(0, kLongestLine) + (line->size() > kLongestLine ? "...\n" : "\n");
  }
  return text;
}

std::string_view hint_for(std::string_view error, std::string_view output) {
  if (has_any(output, {"Failed to preprocess host compiler", "gcc: No such file"})) {
    return "nvcc needs a C++ compiler. On Debian or Ubuntu: sudo apt-get install g++";
  }
  if (has_any(error, {"No such file or directory"})) {
    if (has_any(error, {" torch/", " ATen/", " c10/", " pybind11/"})) {
      return "The stand-in for PyTorch lacks this header. If the launcher uses nothing of it, put "
             "an empty file of that name in a folder, and pass --nvcc=-IFOLDER";
    }
    if (has_any(error, {" cute/", " cutlass/"})) {
      return "Pass the include folder of CUTLASS, as in --nvcc=-Icutlass/include";
    }
    return "Pass its include folder, as in --nvcc=-Idir";
  }
  if (has_any(error, {"at::", "c10::", "torch::", "py::", "pybind11", "\"torch\"", "\"at\"",
                      "\"c10\"", "\"py\"", "TORCH_", "AT_DISPATCH", "C10_"})) {
    return "If PyTorch has this, attncheck's stand-in for its headers lacks it. Call the kernel "
           "itself from the glue, or build the launcher with PyTorch and give it to "
           "attncheck.verify on a GPU";
  }
  if (has_any(error, {"requires .target", "not supported on .target"})) {
    return "It is for another GPU: choose one with --arch";
  }
  if (has_any(error, {"multiple definition"})) {
    return "Give each source once: either include it in the glue, or pass it with --source";
  }
  if (has_any(error, {"int8_t\" is undefined", "int16_t\" is undefined", "int32_t\" is undefined",
                      "int64_t\" is undefined"})) {
    return "It relies on a header that this CUDA does not include for it: pass "
           "--nvcc=--pre-include=cstdint";
  }
  return has_any(error, {"is undefined", "was not declared"})
             ? "If its build defines macros or a standard, pass them, as in --nvcc=-DTILE=64"
             : "";
}

}  // namespace

std::string explain_errors(const std::string& output) {
  std::vector<std::string> lines;
  std::istringstream stream(output);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  std::string text = first_error(lines);
  const std::string_view hint = hint_for(text, output);
  if (const auto others = std::ranges::count_if(lines, starts_error) - 1; others > 0) {
    text += fmt::format("and {} more\n", others);
  }
  return hint.empty() ? text : fmt::format("{}{}.\n", text, hint);
}

}  // namespace attncheck
