// What the writers of JSON files share.
#pragma once

#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "oracle/atomic_write.hpp"

namespace attncheck {

using Json = nlohmann::ordered_json;

/// JSON has no words for the numbers that are not finite, so they become strings.
inline Json number(double x) {
  if (std::isfinite(x)) return x;
  if (std::isnan(x)) return "nan";
  return x > 0 ? "inf" : "-inf";
}

/// File names and a subject's messages need not be UTF-8.
inline std::string json_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace attncheck
