// Writes and reads the ids of cases.

#include <fmt/ranges.h>

#include <charconv>
#include <cmath>

#include "cases/case.hpp"
#include "oracle/merge.hpp"
#include "support/errors.hpp"
#include "support/names.hpp"

namespace attncheck {
namespace {

using Kind = Placement::Kind;

constexpr std::array<std::string_view, 3> kAxes{"batch", "head", "row"};
constexpr std::array<std::string_view, 4> kKinds{"bshd", "bhsd", "strided", "expanded"};

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

[[noreturn]] void not_understood(std::string_view text) {
  throw InputError("'{}' is not a valid part of a case id", text);
}

/// What follows the prefix, if the token has it. A prefix of one letter counts only before a digit
/// or an x, since words start with those letters too.
std::optional<std::string_view> after(std::string_view prefix, std::string_view token) {
  if (!token.starts_with(prefix) || token == prefix) return std::nullopt;
  token.remove_prefix(prefix.size());
  if (prefix.size() == 1 && std::isdigit(token[0]) == 0 && token[0] != 'x') return std::nullopt;
  return token;
}

Index whole_number(std::string_view text) {
  std::int32_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || value < 0) not_understood(text);
  return value;
}

// A minus sign would end the token, so it is written as m.
double real_number(std::string_view text) {
  std::string plain(text);
  std::ranges::replace(plain, 'm', '-');
  const std::string_view view = plain;
  double value = 0;
  const auto [end, error] = std::from_chars(view.begin(), view.end(), value);
  if (error != std::errc{} || end != view.end()) not_understood(text);
  return value;
}

std::string real_text(double value) {
  std::string text = fmt::format("{}", value);
  std::ranges::replace(text, '-', 'm');
  return text;
}

template <class Enum, std::size_t N>
std::optional<Enum> named(const std::array<std::string_view, N>& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional(Enum(found - names.begin()));
}

/// "65" is a length. "3,0,70" are the lengths of a packed batch, and "3,0,70+5" adds spare rows.
void set_lengths(std::string_view text, Index& rows, std::vector<Index>& offsets) {
  offsets.clear();
  if (text.find_first_of(",+") == std::string_view::npos) {
    rows = whole_number(text);
    return;
  }
  const std::size_t plus = text.find('+');
  offsets.push_back(0);
  for (const std::string_view length : split(text.substr(0, plus), ',')) {
    offsets.push_back(offsets.back() + whole_number(length));
  }
  rows =
      offsets.back() + (plus == std::string_view::npos ? 0 : whole_number(text.substr(plus + 1)));
}

std::string lengths_text(Index rows, const std::vector<Index>& offsets) {
  if (offsets.empty()) return fmt::format("{}", rows);
  std::vector<Index> lengths;
  for (std::size_t s = 1; s < offsets.size(); ++s) lengths.push_back(offsets[s] - offsets[s - 1]);
  const Index spare = rows - offsets.back();
  return fmt::format("{}", fmt::join(lengths, ",")) +
         (spare > 0 || lengths.size() == 1 ? fmt::format("+{}", spare) : "");
}

/// Reads "6" or "6x2": the heads of Q, and of K and V.
void set_heads(Problem& problem, std::string_view text) {
  const auto parts = split(text, 'x');
  if (parts.size() > 2) not_understood(text);
  problem.heads = whole_number(parts.front());
  problem.kv_heads = whole_number(parts.back());
}

// Each type of option has a function that writes its token, and one that reads it. `prefix` is the
// option's own part of the token. A reader returns false if the token is not that option's.

std::string token_for(std::string_view prefix, bool /*on*/) {
  return std::string(prefix);
}

std::string token_for(std::string_view prefix, Index value) {
  return fmt::format("{}{}", prefix, value);
}

std::string token_for(std::string_view prefix, double value) {
  return fmt::format("{}{}", prefix, real_text(value));
}

std::string token_for(std::string_view /*prefix*/, Causal mask) {
  return mask == Causal::bottom_right ? "br" : "tl";
}

/// "w16,0", or "w16,x" for no limit on the right.
std::string token_for(std::string_view prefix, Window window) {
  const auto side = [](Index n) { return n < 0 ? "x" : std::to_string(n); };
  return fmt::format("{}{},{}", prefix, side(window.left), side(window.right));
}

bool read_token(std::string_view token, std::string_view prefix, bool& on) {
  return on = token == prefix;
}

bool read_token(std::string_view token, std::string_view prefix, Index& value) {
  const auto rest = after(prefix, token);
  if (rest) value = whole_number(*rest);
  return rest.has_value();
}

bool read_token(std::string_view token, std::string_view prefix, double& value) {
  const auto rest = after(prefix, token);
  if (rest) value = real_number(*rest);
  return rest.has_value();
}

bool read_token(std::string_view token, std::string_view prefix, Causal& mask) {
  mask = token == "br" ? Causal::bottom_right : Causal::top_left;
  return token == token_for(prefix, mask);
}

bool read_token(std::string_view token, std::string_view prefix, Window& window) {
  const auto rest = after(prefix, token);
  if (!rest) return false;
  const auto parts = split(*rest, ',');
  if (parts.size() != 2) not_understood(*rest);
  const auto side = [](std::string_view part) { return part == "x" ? -1 : whole_number(part); };
  window = {side(parts[0]), side(parts[1])};
  return true;
}

bool apply_option(Problem& problem, std::string_view token) {
  for (const Option& option : all_options()) {
    OptionValue value = option.prototype();
    if (std::visit([&](auto& to) { return read_token(token, option.token, to); }, value)) {
      option.field.set(problem, value);
      return true;
    }
  }
  return false;
}

bool apply_size(Problem& p, std::string_view token) {
  if (const auto lengths = after("q", token)) {
    set_lengths(*lengths, p.queries, p.cu_seqlens_q);
  } else if (const auto key_lengths = after("k", token)) {
    set_lengths(*key_lengths, p.keys, p.cu_seqlens_k);
  } else if (const auto batch = after("b", token)) {
    p.batch = whole_number(*batch);
  } else if (const auto heads = after("h", token)) {
    set_heads(p, *heads);
  } else {
    return false;
  }
  return true;
}

/// Reads what follows "far" in a token, such as "31.dq.row".
void set_far(Placement& placement, std::string_view text) {
  const auto parts = split(text, '.');
  if (parts.size() != 3) not_understood(text);
  const auto operand = find_named(parts[1], kChannelOperands);
  const auto axis = named<Axis>(kAxes, parts[2]);
  if (!operand || !axis || (parts[0] != "31" && parts[0] != "32")) not_understood(text);
  placement = {Kind::far, *operand, *axis, int(whole_number(parts[0])), placement.huge_padding};
}

bool apply_placement(Placement& placement, std::string_view token) {
  if (const auto kind = named<Kind>(kKinds, token)) {
    placement.kind = *kind;
  } else if (token == "hugepad") {
    placement.huge_padding = true;
  } else if (const auto far = after("far", token)) {
    set_far(placement, *far);
  } else {
    return false;
  }
  return true;
}

/// Reads "used5,0,70", which also sets the size of a batch that is not packed.
void set_used_lengths(Problem& p, std::string_view text) {
  p.seqused_k.clear();
  for (const std::string_view length : split(text, ',')) {
    p.seqused_k.push_back(whole_number(length));
  }
  if (!p.packed()) p.batch = std::ssize(p.seqused_k);
}

/// The tokens that say which further tensors a case has, and what they hold.
bool apply_operand(Setup& s, std::string_view token) {
  Problem& p = s.problem;
  if (const auto lengths = after("used", token)) {
    set_used_lengths(p, *lengths);
  } else if (token.starts_with("mask.")) {
    p.mask = score_axes_named(token.substr(token.find('.') + 1));
  } else if (token.starts_with("bias.")) {
    p.bias = score_axes_named(token.substr(token.find('.') + 1));
  } else if (const auto pattern = after("hide.", token)) {
    s.hide = *pattern;
  } else if (token == "nonempty") {
    s.keeps_a_key = true;
  } else if (const auto number = after("config", token)) {
    s.configuration = whole_number(*number);
  } else if (token == "merge") {
    validate(p);  // before its sizes are multiplied
    p = as_merge(as_called(p));
  } else {
    return false;
  }
  return true;
}

/// Reads "bf16", or "bf16+e4m3" for a cache of another type.
void set_types(Problem& problem, std::string_view text) {
  const auto parts = split(text, '+');
  const std::optional<DType> of_q = find_named(parts.front(), kKernelTypes);
  if (parts.size() > 1) problem.kv_dtype = find_named(parts[1], kKernelTypes);
  if (!of_q || parts.size() != (problem.kv_dtype ? 2 : 1)) not_understood(text);
  problem.dtype = *of_q;
}

/// Reads "d64" or "d192x128".
HeadSize read_head_size(std::string_view text) {
  if (!text.starts_with('d')) not_understood(text);
  const auto parts = split(text.substr(1), 'x');
  if (parts.size() > 2) not_understood(text);
  return {whole_number(parts.front()), whole_number(parts.back())};
}

}  // namespace

void apply_token(Case& c, std::string_view token) {
  Problem& p = c.problem;
  if (!apply_placement(c.placement, token) && !apply_operand(c, token) && !apply_option(p, token) &&
      !apply_size(p, token)) {
    not_understood(token);
  }
  // There is a slope for each sequence and head, and the token may have changed how many those are.
  if (!p.alibi_slopes.empty()) p.alibi_slopes = standard_slopes(p);
}

void apply_tokens(Case& c, std::string_view tokens) {
  if (tokens.empty()) return;
  for (const std::string_view token : split(tokens, '-')) apply_token(c, token);
}

std::string Case::id() const {
  const Problem p = as_called(problem);
  std::string shape = fmt::format("q{}-k{}", lengths_text(p.queries, p.cu_seqlens_q),
                                  lengths_text(p.keys, p.cu_seqlens_k));
  const auto add = [&](bool wanted, std::string_view token) {
    if (wanted) shape += fmt::format("-{}", token);
  };
  add(p.batch != 1 && p.seqused_k.empty(), fmt::format("b{}", p.batch));
  add(!p.seqused_k.empty(), fmt::format("used{}", fmt::join(p.seqused_k, ",")));
  add(p.heads != 1 && p.kv_heads == p.heads, fmt::format("h{}", p.heads));
  add(p.kv_heads != p.heads, fmt::format("h{}x{}", p.heads, p.kv_heads));
  for (const Option& option : all_options()) {
    const auto token = [&](auto value) { return token_for(option.token, value); };
    add(option.is_used(p), std::visit(token, option.field.get(p)));
  }
  add(problem.is_merge(), "merge");
  if (p.mask) add(true, "mask." + name_of(*p.mask));
  if (p.bias) add(true, "bias." + name_of(*p.bias));
  add(!hide.empty(), "hide." + hide);
  add(keeps_a_key, "nonempty");
  if (placement.kind == Kind::far) {
    add(true, fmt::format("far{}.{}.{}", placement.far_bits, name_of(placement.far_operand),
                          kAxes.at(static_cast<std::size_t>(placement.far_axis))));
  } else {
    add(placement.kind != Kind::bshd, kKinds.at(static_cast<std::size_t>(placement.kind)));
  }
  add(placement.huge_padding, "hugepad");
  add(configuration != 0, fmt::format("config{}", configuration));
  return fmt::format("{}/{}/d{}/{}/{}", family, types_text(p), head_size_of(p).text(), shape,
                     pattern);
}

Case parse_case(std::string_view id) {
  const auto parts = split(id, '/');
  if (parts.size() != 5) {
    throw InputError("'{}' is not of the form family/type/head size/shape/pattern", id);
  }
  Case c;
  c.family = parts[0];
  c.pattern = parts[4];
  constexpr std::string_view kNameCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-";
  if (c.family.empty() || c.family.find_first_not_of(kNameCharacters) != std::string::npos) {
    not_understood(parts[0]);
  }
  set_types(c.problem, parts[1]);
  set_head_size(c.problem, read_head_size(parts[2]));
  apply_tokens(c, parts[3]);
  validate(c);
  return c;
}

}  // namespace attncheck
