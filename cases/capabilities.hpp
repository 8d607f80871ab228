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
  std::vector<Index> head_sizes;
  std::vector<Layout> layouts;
  std::vector<Causal> masks;
  std::vector<Feature> features;  // may be empty
  Index query_multiple = 1;
  Index key_multiple = 1;
  std::optional<double> fixed_scale;  // without Feature::any_scale; none means D^-1/2
  Limits limits;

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

/// Every feature, with FlashAttention-2's types and head sizes.
Capabilities all_capabilities();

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
