// Kinds of flag that CLI11 lacks.
#pragma once

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "support/errors.hpp"

namespace attncheck::cli {

template <class T>
using Choices = std::vector<std::pair<std::string, T>>;

inline Choices<bool> on_or_off() {
  return {{"on", true}, {"off", false}};
}

template <class T, std::size_t N>
Choices<T> by_name(const std::array<T, N>& values) {
  Choices<T> choices;
  for (const T value : values) choices.emplace_back(name_of(value), value);
  return choices;
}

/// A flag that takes one of some words, and calls `set` with the value of that word.
template <class Set, class T>
CLI::Option* add_choice_function(CLI::App& app, const std::string& flag, const Set& set,
                                 const Choices<T>& choices, const std::string& help) {
  std::vector<std::string> names;
  for (const auto& choice : choices) names.push_back(choice.first);
  const std::string listed = fmt::format("{}", fmt::join(names, "|"));
  const auto choose = [set, choices, flag, listed](const std::string& name) {
    const auto found = std::ranges::find(choices, name, &Choices<T>::value_type::first);
    if (found == choices.end()) throw InputError("{} takes {}, not '{}'", flag, listed, name);
    set(found->second);
  };
  return app.add_option_function<std::string>(flag, choose, help)->type_name(listed);
}

template <class Target, class T>
CLI::Option* add_choice(CLI::App& app, const std::string& flag, Target& target,
                        const Choices<T>& choices, const std::string& help) {
  return add_choice_function(
      app, flag, [&target](const T& value) { target = value; }, choices, help);
}

/// Stricter than CLI11, which takes -1 as a huge unsigned number and 010 as eight.
template <class T>
T parse_number(std::string_view flag, std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || !std::isfinite(static_cast<double>(value))) {
    throw InputError("'{}' is not a valid, finite value for {}", text, flag);
  }
  return value;
}

template <class T, class Set>
CLI::Option* add_number_function(CLI::App& app, const std::string& flag, const Set& set,
                                 const std::string& help) {
  const auto parse = [set, flag](const std::string& text) { set(parse_number<T>(flag, text)); };
  return app.add_option_function<std::string>(flag, parse, help)
      ->type_name(std::is_integral_v<T> ? "N" : "X");
}

template <class T, class Target>
CLI::Option* add_number(CLI::App& app, const std::string& flag, Target& target,
                        const std::string& help) {
  return add_number_function<T>(app, flag, [&target](T value) { target = value; }, help);
}

}  // namespace attncheck::cli
