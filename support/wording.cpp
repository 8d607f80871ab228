#include "support/wording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

namespace attncheck {
namespace {

std::atomic<Wording>& chosen() {
  static std::atomic<Wording> value = Wording::flags;
  return value;
}

std::string python_literal(std::string_view value) {
  if (value == "inf") return R"(float("inf"))";
  if (value == "minus-inf") return R"(float("-inf"))";
  if (const std::size_t comma = value.find(','); comma != std::string_view::npos) {
    return fmt::format("({}, {})", value.substr(0, comma), value.substr(comma + 1));
  }
  const bool is_number = value.find_first_of("-0123456789") == 0;
  return is_number ? std::string(value) : fmt::format(R"("{}")", value);
}

}  // namespace

void set_wording(Wording wording) {
  chosen() = wording;
}

Wording wording() {
  return chosen();
}

std::string spell(std::string_view name) {
  if (wording() == Wording::keywords) return fmt::format("{}=", name);
  std::string flag = fmt::format("--{}", name);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

std::string spell(std::string_view name, std::string_view value) {
  if (wording() == Wording::keywords) return spell(name) + python_literal(value);
  return fmt::format("{} {}", spell(name), value);
}

std::string spell(const std::vector<Setting>& settings) {
  std::string text;
  for (const auto& [name, value] : settings) {
    if (!text.empty()) text += wording() == Wording::keywords ? ", " : " ";
    text += spell(name, value);
  }
  return text;
}

}  // namespace attncheck
