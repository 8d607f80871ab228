// Small changes to text, for terminals and shells.
#pragma once

#include <string>
#include <string_view>

namespace attncheck {

std::string lower_case(std::string text);

/// Replaces control characters, so that text from a file or a kernel cannot steer a terminal.
std::string printable(std::string_view text);

/// Quotes a text, if need be, so that a shell takes it as one word.
std::string shell_word(std::string_view text);

}  // namespace attncheck
