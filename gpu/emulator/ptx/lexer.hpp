#pragma once

#include <string_view>

namespace ptxemu {

/// Splits PTX into words, strings and single punctuation marks. An opcode keeps its modifiers
/// ("ld.global.L2::128B.f32"), while directives come one at a time (".reg", ".b32").
/// Errors are thrown as Unmodelled, with the line.
class Lexer {
 public:
  explicit Lexer(std::string_view text, int first_line = 1);

  /// The next token, which is empty at the end of the text.
  [[nodiscard]] std::string_view peek() const { return token_; }
  [[nodiscard]] int line() const { return line_; }

  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);

  /// Skips the rest of the line, for the directives that end at a newline and not at a semicolon.
  void skip_line();

  /// At "{": returns the text up to and including its "}".
  std::string_view skip_braces();

  [[noreturn]] void fail(std::string_view expected) const;

 private:
  void advance();
  void skip_blanks();
  [[nodiscard]] std::size_t end_of_token() const;

  std::string_view rest_;  // starts at the current token
  std::string_view token_;
  int line_;
};

}  // namespace ptxemu
