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
};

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
void set_head_size(Problem& problem, Index size);

/// Throws InputError, naming the part that is wrong.
Case parse_case(std::string_view id);

/// Throws InputError if the case contradicts itself.
void validate(const Case& c);

}  // namespace attncheck
