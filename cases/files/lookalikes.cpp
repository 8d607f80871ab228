#include "cases/files/lookalikes.hpp"

#include <fmt/format.h>

#include <cctype>
#include <cmath>
#include <set>

#include "cases/files/names.hpp"

namespace attncheck {
namespace {

using Words = std::set<std::string>;

/// A name's runs of letters in lower case, and the parts of each if it is in camel case.
Words words_of(const std::string& name) {
  Words words;
  std::string run;
  std::string part;
  unsigned char last = 0;
  for (const unsigned char c : name + " ") {
    const bool is_letter = std::isalpha(c) != 0;
    if (!is_letter) words.insert(std::exchange(run, {}));
    // The "d" of "myDq" and of "dQ" stays with the letter after it.
    if (!is_letter || (std::isupper(c) != 0 && std::islower(last) != 0 && part != "d")) {
      words.insert(std::exchange(part, {}));
    }
    if (is_letter) {
      run += char(std::tolower(c));
      part += run.back();
    }
    last = c;
  }
  return words;
}

bool has_any(const Words& words, std::initializer_list<const char*> wanted) {
  return std::ranges::any_of(wanted, [&](const char* word) { return words.contains(word); });
}

constexpr std::array kGradientMarks{"d",        "g",         "grad",  "grads",
                                    "gradient", "gradients", "deriv", "bwd"};

bool has_gradient_mark(const Words& words) {
  return std::ranges::any_of(kGradientMarks,
                             [&](const char* mark) { return words.contains(mark); });
}

/// Whether a name joins one of these stems to a mark of a gradient: dq, q_grad, gradQuery.
bool names_gradient_of(const Words& words, std::initializer_list<const char*> stems) {
  for (const std::string stem : stems) {
    if (words.contains(stem) && has_gradient_mark(words)) return true;
    if (words.contains(stem + "grad")) return true;
    for (const char* mark : kGradientMarks) {
      if (words.contains(mark + stem)) return true;
    }
  }
  return false;
}

/// The outputs that a name suggests.
std::vector<Operand> outputs_suggested(const std::string& name, bool has_do) {
  const Words words = words_of(name);
  // These belong to the layer around the attention, or were written by `reference`.
  if (has_any(words, {"weight", "weights", "proj", "bound"})) return {};
  if (names_gradient_of(words, {"bias"})) return {Operand::dbias};
  if (names_gradient_of(words, {"sink", "sinks"})) return {Operand::dsinks};
  if (words.contains("bias")) return {};
  std::vector<Operand> found;
  if (names_gradient_of(words, {"q", "query", "queries", "qkv"})) found.push_back(Operand::dq);
  if (names_gradient_of(words, {"k", "key", "keys", "kv", "qkv"})) found.push_back(Operand::dk);
  if (names_gradient_of(words, {"v", "value", "values", "kv", "qkv"})) found.push_back(Operand::dv);
  if (!found.empty() || names_gradient_of(words, {"o", "out", "output", "y"})) return found;

  if (has_any(words, {"grad", "grads", "gradient", "gradients"})) {
    if (has_do) found.assign(kGradients.begin(), kGradients.end());
  } else if (has_any(words, {"lse", "logsumexp"})) {
    found = {Operand::lse};
  } else if (has_any(words, {"o", "out", "output", "outputs", "result", "context", "y"})) {
    found = {Operand::o};
  }
  return found;
}

Index elements_of(const Array& header) {
  Index elements = 1;
  for (const Index length : header.shape) elements *= length;
  return elements;
}

std::vector<Index> sorted_axes(std::vector<Index> axes) {
  std::erase(axes, 1);
  std::ranges::sort(axes);
  return axes;
}

/// Whether `copy` holds the values of `judged`, perhaps before they were rounded. If its axes are
/// in another order, so may its values be.
bool is_copy(const Array& copy, const Array& judged) {
  if (copy.bytes.view() == judged.bytes.view()) return true;
  if (!is_floating(copy.dtype) || !is_floating(judged.dtype)) return false;
  const auto values_of = [&](const Array& array) {
    std::vector<double> values(array.size());
    for (Index i = 0; i < array.size(); ++i) {
      // NaN cannot be sorted, and fails in the tensor that is judged whatever the copy holds.
      values[i] = std::isnan(array[i]) ? HUGE_VAL : round_to(judged.dtype, array[i]);
    }
    if (copy.shape != judged.shape) std::ranges::sort(values);
    return values;
  };
  return values_of(copy) == values_of(judged);
}

class Finder {
 public:
  Finder(const std::filesystem::path& path, const Arrays& headers, const Arrays& read)
      : path_(path), headers_(headers) {
    for (const auto& [name, array] : read) {
      if (const std::optional<Operand> operand = operand_called(name)) operands_[*operand] = &array;
    }
  }

  [[nodiscard]] std::optional<std::string> why_it_matters(const std::string& name) const {
    if (const std::optional<Operand> alias = operand_called(name)) {
      if (!is_output(*alias) || !is_rival(name, *alias)) return std::nullopt;
      return fmt::format(
          "tensor '{0}' was not judged, and differs from '{1}': keep only the one "
          "that is the kernel's {2}",
          name, name_of(*alias), symbol_of(*alias));
    }
    for (const Operand output : outputs_suggested(name, operands_[Operand::d_o] != nullptr)) {
      if (operands_[output] != nullptr || !has_size_of(name, output)) continue;
      return fmt::format(
          "tensor '{}' was not judged: name it '{}' if it is {}, or else leave it out", name,
          name_of(output), symbol_of(output));
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] bool is_rival(const std::string& name, Operand output) const {
    const auto header = headers_.find(name);
    const Array* judged = operands_[output];
    if (judged == nullptr || header == headers_.end() ||
        sorted_axes(header->second.shape) != sorted_axes(judged->shape)) {
      return false;
    }
    const Arrays copy = read_arrays(path_, [&](const std::string& n) { return n == name; });
    return !is_copy(copy.at(name), *judged);
  }

  /// A gradient may be larger: stacked with the others, or not yet summed over a group of heads.
  [[nodiscard]] bool has_size_of(const std::string& name, Operand output) const {
    const auto header = headers_.find(name);
    if (header == headers_.end()) return true;  // nothing speaks against its name
    if (const Array* parts =
            operands_[output == Operand::o ? Operand::o_parts : Operand::lse_parts]) {
      return !parts->shape.empty() &&
             elements_of(header->second) * parts->shape[0] == parts->size();
    }
    const Array* like = operands_[info_of(output).gradient_of.value_or(Operand::q)];
    const Array* v = operands_[Operand::v];
    if (like == nullptr || like->size() == 0 || like->shape.empty() || v == nullptr ||
        v->shape.empty()) {
      return false;
    }
    const Index elements = elements_of(header->second);
    if (is_gradient(output)) return elements >= like->size();
    const Index rows = like->size() / like->shape.back();
    return elements == rows * (output == Operand::o ? v->shape.back() : 1);
  }

  const std::filesystem::path& path_;
  const Arrays& headers_;
  PerOperand<const Array*> operands_;
};

}  // namespace

std::vector<std::string> find_unjudged(const std::filesystem::path& path, const Arrays& headers,
                                       const SavedTensors& tensors) {
  const Finder finder(path, headers, tensors.arrays);
  std::vector<std::string> sentences;
  for (const std::string& name : tensors.ignored) {
    if (auto why = finder.why_it_matters(name)) sentences.push_back(std::move(*why));
  }
  std::ranges::sort(sentences);
  return sentences;
}

}  // namespace attncheck
