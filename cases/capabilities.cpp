#include "cases/capabilities.hpp"

#include <fmt/format.h>

#include <numeric>

#include "cases/traits.hpp"
#include "support/errors.hpp"

namespace attncheck {
namespace {

bool limits_windows(const Limits& limits) {
  return limits.causal_windows || limits.left_windows || limits.symmetric_windows ||
         !limits.windows.empty();
}

void check_longest(std::string_view name, Index longest, Index multiple) {
  if (longest == 0 || longest >= multiple) return;
  throw InputError("{} is {}, but lengths are declared to be multiples of {}", name, longest,
                   multiple);
}

}  // namespace

Capabilities all_capabilities() {
  Capabilities all{.dtypes = {DType::fp16, DType::bf16},
                   .layouts = {Layout::bshd, Layout::bhsd},
                   .masks = {kCausals.begin(), kCausals.end()},
                   .features = all_features()};
  for (Index size = 8; size <= 256; size += 8) all.head_sizes.push_back(size);
  return all;
}

void reconcile_with_limits(Capabilities& subject) {
  const Limits& limits = subject.limits;
  validate(limits);
  const auto imply = [&](Feature feature, bool implied) {
    if (implied && !subject.has(feature)) subject.features.push_back(feature);
  };
  imply(Feature::unequal_lengths, limits.max_queries == 1 || limits.queries_at_most_keys);
  imply(Feature::window, limits_windows(limits));
  if (!limits.group_sizes.empty()) {
    std::erase(subject.features, Feature::grouped_heads);
    imply(Feature::grouped_heads, std::ranges::max(limits.group_sizes) > 1);
  }
  if (limits.causal_windows && subject.masks == std::vector{Causal::none}) {
    throw InputError("windows are declared to need a causal mask, and no causal mask is declared");
  }
  const Index both = std::lcm(subject.query_multiple, subject.key_multiple);
  check_longest("max_queries", limits.max_queries,
                subject.has(Feature::unequal_lengths) ? subject.query_multiple : both);
  check_longest("max_keys", limits.max_keys, both);
}

std::vector<std::string> not_declared(const Capabilities& subject) {
  std::vector<std::string> names;
  const auto add = [&](bool missing, std::string name) {
    if (missing) names.push_back(std::move(name));
  };
  for (const Causal mask : kCausals) add(!subject.has(mask), trait_of(mask));
  for (const Feature feature : all_features()) add(!subject.has(feature), trait_of(feature));

  const Limits& limits = subject.limits;
  add(limits.max_queries > 0, fmt::format("Sq > {}", limits.max_queries));
  add(limits.max_keys > 0, fmt::format("Sk > {}", limits.max_keys));
  add(limits.queries_at_most_keys, "Sq > Sk");
  add(limits.no_empty_rows, "empty rows");
  add(!limits.head_counts.empty(), "other head counts");
  add(!limits.group_sizes.empty(), "other group sizes");
  add(limits_windows(limits), "other windows");
  return names;
}

}  // namespace attncheck
