// A generated case. Its id says everything about it but the seed, so any id can be run, whether or
// not a suite lists it. docs/cases.md gives the grammar.
#pragma once

#include <string>
#include <string_view>

#include "oracle/call_tensors.hpp"
#include "oracle/options.hpp"

namespace attncheck {

enum class Axis : std::uint8_t { batch, head, row };

/// The views that a Python function is given, one after another, in a strided case.
enum class View : std::uint8_t { transposed, fused, padded };

inline constexpr std::array kViews{View::transposed, View::fused, View::padded};

std::string_view name_of(View view);

/// How the tensors lie in the subject's memory.
struct Placement {
  enum class Kind : std::uint8_t {
    bshd,
    bhsd,
    strided,   // each tensor has its own order of axes, and its own gaps
    expanded,  // K and V are one head each, repeated with a stride of 0
    far,       // one tensor's stride along one axis takes it past 2^far_bits elements
  };

  Kind kind = Kind::bshd;
  Operand far_operand = Operand::q;
  Axis far_axis = Axis::batch;
  int far_bits = 0;
  bool huge_padding = false;     // around the inputs, in place of NaN, which max() would swallow
  View view = View::transposed;  // of a Python function's tensors, if they are strided
};

/// Asks for each pass to be timed on a larger problem, which is filled with copies of the tensors.
struct Timing {
  int repeats = 0;  // 0 for no timing
  int batch = 1;
  int kv_heads = 1;
};

/// What a subject is asked to do, apart from the values.
struct Setup {
  Problem problem;
  Placement placement;
  Timing timing;
  /// The pattern of cases/masks.hpp by which the mask, or else the bias, hides keys. May be empty.
  std::string hide;
  bool keeps_a_key = false;  // the pattern is mended wherever it would leave a row empty
  std::uint64_t dropout_seed = 0;
  Index configuration = 0;  // that each autotuner is to take, from 1; 0 for the first that fits
};

/// The head size of Q and K, and that of V and O.
struct HeadSize {
  Index qk = 0;
  Index v = qk;

  HeadSize() = default;
  HeadSize(Index both) : qk(both) {}  // NOLINT(google-explicit-constructor): lists are mostly these
  HeadSize(Index of_qk, Index of_v) : qk(of_qk), v(of_v) {}

  [[nodiscard]] bool is_square() const { return qk == v; }
  /// "64", or "192x128".
  [[nodiscard]] std::string text() const;
  bool operator==(const HeadSize&) const = default;
};

inline HeadSize head_size_of(const Problem& problem) {
  return {problem.head_size, problem.value_size};
}

/// How many entries the axis of a far stride has. With only one, the stride is never used.
Index far_length(const Setup& setup);

struct Case : Setup {
  std::string family;
  std::string pattern = "normal";

  /// The id, in the form family/type/head size/shape and options/pattern
  [[nodiscard]] std::string id() const;
};

/// Applies one part of an id's shape and options, such as "q65" or "br". Throws InputError.
void apply_token(Case& c, std::string_view token);

/// Applies each part of "q65-k129-br".
void apply_tokens(Case& c, std::string_view tokens);

/// Sets the head size, and with it the default scale.
void set_head_size(Problem& problem, HeadSize size);

/// The same, except that a scale other than the default is kept.
void resize_head(Problem& problem, HeadSize size);

/// Throws InputError, naming the part that is wrong.
Case parse_case(std::string_view id);

/// Takes out of a setup whatever cannot go with the rest of it, such as shared pages with no pages.
/// Returns the rule that the first such thing broke.
std::optional<std::string_view> remove_contradictions(Setup& setup);

/// Throws InputError if the case contradicts itself.
void validate(const Case& c);

}  // namespace attncheck
