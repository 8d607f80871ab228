#include "gpu/emulator/ptx/lexer.hpp"

#include <algorithm>

#include "gpu/emulator/errors.hpp"

namespace ptxemu {
namespace {

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

bool is_word(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' ||
         c == '%' || c == '.';
}

/// "1.5e" goes on with a sign; "0x1e" and "0f3f80000e" do not.
bool wants_exponent(std::string_view word) {
  return (word.back() == 'e' || word.back() == 'E') &&
         word.find_first_not_of("0123456789.") == word.size() - 1 && is_digit(word.front());
}

}  // namespace

Lexer::Lexer(std::string_view text, int first_line) : rest_(text), line_(first_line) {
  advance();
}

void Lexer::skip_blanks() {
  while (!rest_.empty()) {
    std::size_t length = 1;
    if (rest_.starts_with("//")) {
      length = std::min(rest_.find('\n'), rest_.size());
    } else if (rest_.starts_with("/*")) {
      length = std::min(rest_.find("*/", 2), rest_.size() - 2) + 2;
    } else if (static_cast<unsigned char>(rest_.front()) > ' ') {
      return;
    }
    line_ += static_cast<int>(std::count(rest_.begin(), rest_.begin() + length, '\n'));
    rest_.remove_prefix(length);
  }
}

std::size_t Lexer::end_of_token() const {
  if (rest_.empty()) return 0;
  if (rest_.front() == '"') return std::min(rest_.find('"', 1), rest_.size() - 1) + 1;
  if (!is_word(rest_.front())) return 1;

  std::size_t end = 1;
  while (end < rest_.size()) {
    const char c = rest_[end];
    if (c == '.' && rest_.front() == '.') break;
    if (is_word(c) || ((c == '-' || c == '+') && wants_exponent(rest_.substr(0, end)))) {
      ++end;
    } else if (rest_.substr(end).starts_with("::")) {
      end += 2;
    } else {
      break;
    }
  }
  return end;
}

void Lexer::advance() {
  rest_.remove_prefix(token_.size());
  skip_blanks();
  token_ = rest_.substr(0, end_of_token());
}

std::string_view Lexer::next() {
  if (token_.empty()) fail("more text");
  const std::string_view token = token_;
  advance();
  return token;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  advance();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) fail(token);
}

void Lexer::skip_line() {
  const int line = line_;
  while (!token_.empty() && line_ == line) advance();
}

std::string_view Lexer::skip_braces() {
  const std::string_view start = rest_;
  expect("{");
  for (int depth = 1; depth > 0;) {
    const std::string_view token = next();
    depth += int(token == "{") - int(token == "}");
  }
  return start.substr(0, start.size() - rest_.size());
}

void Lexer::fail(std::string_view expected) const {
  throw Unmodelled("PTX line {}: expected {}, found '{}'", line_, expected, token_.substr(0, 40));
}

}  // namespace ptxemu
