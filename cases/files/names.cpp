#include "cases/files/names.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace attncheck {

std::optional<Operand> operand_called(const std::string& name) {
  if (name.empty() || name.find(' ') != std::string::npos) return std::nullopt;
  const std::string word = fmt::format(" {} ", lower_case(name));
  for (const OperandInfo& row : kOperandTable) {
    if (fmt::format(" {} {} ", row.name, row.aliases).find(word) != std::string::npos) {
      return row.operand;
    }
  }
  return std::nullopt;
}

Arrays with_usual_names(Arrays arrays, std::vector<std::string>& notes) {
  Arrays named;
  std::map<std::string, std::string> given;  // by the usual name
  std::vector<std::string> renamed;
  for (auto& [name, array] : arrays) {
    const std::optional<Operand> operand = operand_called(name);
    std::string usual(operand ? name_of(*operand) : name);
    // PyTorch's attn_mask is a mask if it is boolean, and a bias if it is not.
    if (lower_case(name) == "attn_mask" && is_floating(array.dtype)) usual = "bias";
    if (const auto [other, is_new] = given.emplace(usual, name); !is_new) {
      throw InputError("tensors '{}' and '{}' could each be '{}': give one that name",
                       other->second, name, usual);
    }
    if (name != usual) renamed.push_back(fmt::format("{} as {}", name, usual));
    named[usual] = std::move(array);
  }
  if (!renamed.empty()) notes.push_back(fmt::format("read {}", fmt::join(renamed, ", ")));
  return named;
}

}  // namespace attncheck
