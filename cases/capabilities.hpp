// What a subject declares that it takes, and how cases are made to fit that.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cases/case.hpp"
#include "cases/conventions.hpp"
#include "cases/limits.hpp"

namespace attncheck {

struct Capabilities {
  // None of these lists is empty.
  std::vector<DType> dtypes;
  std::vector<HeadSize> head_sizes;
  std::vector<Layout> layouts;
  std::vector<Causal> masks;
  std::vector<Feature> features;  // may be empty
  Index query_multiple = 1;
  Index key_multiple = 1;
  std::optional<double> fixed_scale;  // without Feature::any_scale; none means D^-1/2
  Limits limits;
  std::vector<DType> kv_dtypes;  // the types that K and V may have beside a wider Q
  Index configurations = 0;      // of its largest autotuner, if it has one

  /// The traits above that nobody declared: a Python function's defaults, and what its signature
  /// suggests. The function may decline them. traits.hpp gives their names.
  std::set<std::string> assumed;

  [[nodiscard]] bool has(Feature feature) const {
    return std::ranges::find(features, feature) != features.end();
  }

  [[nodiscard]] bool has(Causal mask) const {
    return std::ranges::find(masks, mask) != masks.end();
  }
};

/// The types of a problem: that of Q, and that of K and V if it is another.
struct Types {
  DType dtype = DType::fp16;
  std::optional<DType> kv_dtype;

  [[nodiscard]] bool quantised() const { return is_fp8(kv_dtype.value_or(dtype)); }
  bool operator==(const Types&) const = default;
};

/// All that the subject takes, those of `dtypes` first.
std::vector<Types> types_of(const Capabilities& subject);

/// Gives a problem these types, and descales if it needs them and the subject takes them.
void set_types(Problem& problem, const Types& types, const Capabilities& subject);

/// Every feature of attention, with FlashAttention-2's types and head sizes, and a few pairs.
Capabilities all_capabilities();

/// The same, but in FP8: for all three inputs, and for the cache beside either 16-bit type.
Capabilities fp8_capabilities();

/// A kernel that merges any number of parts.
Capabilities merge_capabilities();

/// Adds the features that the limits imply: a list of windows implies windows. Throws InputError if
/// the declaration contradicts itself.
void reconcile_with_limits(Capabilities& subject);

/// The nearest setup that the subject takes.
Setup fit(Setup setup, const Capabilities& subject);

/// Why the subject does not take this setup, if it does not.
std::optional<std::string> why_unsupported(const Setup& setup, const Capabilities& subject);

/// The names of the masks and features that the subject does not declare, and of what its limits
/// rule out.
std::vector<std::string> not_declared(const Capabilities& subject);

}  // namespace attncheck
