// The options of an attention call, and the features that a kernel can declare. Case ids, flags,
// Python keywords, JSON, fitting and shrinking all loop over the two tables in options.cpp.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "oracle/problem.hpp"

namespace attncheck {

/// Something that not every kernel can do.
enum class Feature : std::uint8_t {
  lse,
  backward,
  unequal_lengths,
  grouped_heads,
  any_scale,
  window,
  softcap,
  alibi,
  varlen,
  splits,
  deterministic,
  strides,
  value_size,
  chunks,
  boolean_mask,
  bias,
  bias_gradient,
  sinks,
  sink_gradient,
  dropout,
  descales,
  used_lengths,
  paged,
  left_padding,
  cache_slots,
  append,
  merge,
};

std::vector<Feature> all_features();

/// The name by which programs know a feature: "any_scale".
std::string_view name_of(Feature feature);

/// The words by which reports know it: "any scale".
std::string_view description_of(Feature feature);

/// The feature without which this one means nothing, if there is one.
std::optional<Feature> basis_of(Feature feature);

using OptionValue = std::variant<bool, Index, double, Causal, Window>;

/// How to read and write an option in a Problem.
struct OptionField {
  OptionValue (*get)(const Problem&);
  void (*set)(Problem&, const OptionValue&);
  /// The value that leaves plain attention. It may depend on the problem's sizes.
  OptionValue (*neutral)(const Problem&);
};

struct Option {
  std::string_view name;           // in JSON, as a flag, and as a keyword of attncheck.check
  std::string_view token;          // what starts it in a case id
  std::string_view keyword;        // of flash_attn_func; empty if that has none
  std::optional<Feature> feature;  // that a subject must declare to get any but the neutral value
  int drop_order;                  // when shrinking makes it neutral: the lowest goes first
  OptionField field;
  void (*validate)(const Problem&) = nullptr;  // throws InputError for a value out of range
  std::string_view flag_help;                  // empty unless it is needed to read a tensor file

  /// Whether the true values depend on it, while a file's tensors cannot show it. Such an option
  /// is a flag, a keyword of attncheck.check and a field of a report's `problem`.
  [[nodiscard]] bool describes_files() const { return !flag_help.empty(); }

  /// A value of its type, to give to std::visit.
  [[nodiscard]] OptionValue prototype() const { return field.neutral({}); }

  [[nodiscard]] bool is_used(const Problem& p) const { return field.get(p) != field.neutral(p); }
  void drop(Problem& p) const { field.set(p, field.neutral(p)); }
};

/// In the order in which a case id lists them.
std::span<const Option> all_options();

/// There must be one of that name.
const Option& option_named(std::string_view name);

/// The options that a user gave, by name.
using OptionValues = std::map<std::string_view, OptionValue>;

/// Sets each option to its given value, or else to its neutral one.
void set_options(Problem& problem, const OptionValues& given);

/// The usual geometric ALiBi slopes, 2^(-8(h + 1) / heads), made different for each sequence.
std::vector<double> standard_slopes(const Problem& problem);

}  // namespace attncheck
