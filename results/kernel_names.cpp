#include "results/kernel_names.hpp"

namespace attncheck {
namespace {

constexpr std::size_t kLongest = 80;

std::string nested_at_most(std::string_view name, int most) {
  std::string text;
  int depth = 0;
  for (const char c : name) {
    depth -= int(c == '>');
    if (depth <= most) text += c;
    if (c == '<' && depth++ == most) text += "...";
  }
  return text;
}

}  // namespace

std::string short_name(std::string_view name) {
  std::string text(name);
  for (int most = 2; most >= 0 && text.size() > kLongest; --most) text = nested_at_most(name, most);
  return text;
}

}  // namespace attncheck
