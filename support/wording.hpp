// How a message names an option: as a flag of the command, or as a keyword of the Python package.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace attncheck {

enum class Wording : std::uint8_t { flags, keywords };

/// A program has one way to be given options, so it says which once, before any message is made.
/// Until then it is flags.
void set_wording(Wording wording);
Wording wording();

/// An option by the name of its keyword, with its value as the command line would have it.
struct Setting {
  std::string name;
  std::string value;
};

/// Gives `--lse-base` or `lse_base=`.
std::string spell(std::string_view name);

/// Gives `--layout bhsd` or `layout="bhsd"`, and `--window 5,0` or `window=(5, 0)`.
std::string spell(std::string_view name, std::string_view value);

/// Gives several settings, as they would be typed together.
std::string spell(const std::vector<Setting>& settings);

}  // namespace attncheck
