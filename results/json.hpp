// What the writers and readers of JSON files share.
#pragma once

#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <utility>

#include "support/atomic_write.hpp"
#include "support/errors.hpp"

namespace attncheck {

using Json = nlohmann::ordered_json;

/// JSON has no words for the numbers that are not finite, so they become strings.
inline Json number(double x) {
  if (std::isfinite(x)) return x;
  if (std::isnan(x)) return "nan";
  return x > 0 ? "inf" : "-inf";
}

/// The value of an enumeration that a string names. `last` is the last value that it may be.
template <class Enum>
Enum named(const Json& json, Enum last) {
  const auto name = json.get<std::string>();
  for (int n = 0; n <= int(last); ++n) {
    if (name_of(static_cast<Enum>(n)) == name) return static_cast<Enum>(n);
  }
  throw InputError("it holds the name '{}', which this version does not know", name);
}

/// File names and a subject's messages need not be UTF-8.
inline std::string json_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// An object, and after its fields those of `lists`, which are arrays. Each entry gets a line, so
/// that the files can be searched and compared with ordinary tools.
inline std::string text_with_lists(const Json& head, const Json& lists) {
  std::string text = json_text(head, 2);
  text.resize(text.rfind('\n'));
  for (const auto& [name, entries] : lists.items()) {
    text += ",\n  " + json_text(name, -1) + ": [";
    const char* separator = "\n    ";
    for (const Json& entry : entries) {
      text += std::exchange(separator, ",\n    ") + json_text(entry, -1);
    }
    text += "\n  ]";
  }
  return text + "\n}\n";
}

}  // namespace attncheck
