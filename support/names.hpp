// From a name that a user typed to the value of an enumeration, for any type with a name_of().
#pragma once

#include <optional>
#include <ranges>
#include <string>
#include <string_view>

#include "support/errors.hpp"

namespace attncheck {

template <class Values>
std::optional<std::ranges::range_value_t<Values>> find_named(std::string_view name,
                                                             const Values& values) {
  for (const auto value : values) {
    if (name_of(value) == name) return value;
  }
  return std::nullopt;
}

/// As find_named(), but throws an InputError that says `what` was being chosen and lists the names.
template <class Values>
auto choose(std::string_view what, std::string_view name, const Values& values) {
  if (const auto found = find_named(name, values)) return *found;
  std::string names;
  for (const auto value : values) {
    names += fmt::format("{}{}", names.empty() ? "" : ", ", name_of(value));
  }
  throw InputError("{} must be one of {}, not '{}'", what, names, name);
}

}  // namespace attncheck
