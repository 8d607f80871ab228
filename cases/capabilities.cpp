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

void reconcile_types(Capabilities& subject) {
  if (subject.limits.always_fp8_cache && subject.kv_dtypes.empty()) {
    throw InputError("K and V are declared always to have one of kv_dtypes, but that is empty");
  }
  for (const DType of_keys : subject.kv_dtypes) {
    if (std::ranges::any_of(subject.dtypes, [&](DType of_q) { return may_pair(of_q, of_keys); })) {
      continue;
    }
    throw InputError(
        "kv_dtypes has {}, which goes with none of dtypes: K and V may be FP8 beside a 16-bit Q, "
        "or 16-bit beside a float32 Q",
        name_of(of_keys));
  }
  if (std::ranges::none_of(types_of(subject), &Types::quantised)) {
    std::erase(subject.features, Feature::descales);
  }
}

/// Takes away the features that no case could exercise.
void remove_unreachable(Capabilities& subject) {
  const Limits& limits = subject.limits;
  const auto remove = [&](bool unreachable, std::initializer_list<Feature> features) {
    for (const Feature feature : features) {
      if (unreachable) std::erase(subject.features, feature);
    }
  };
  const bool only_infers = limits.always_paged || limits.v_in_k ||
                           std::ranges::all_of(types_of(subject), &Types::quantised);
  remove(only_infers, {Feature::backward, Feature::dropout});
  remove(!subject.has(Feature::backward), {Feature::bias_gradient, Feature::sink_gradient});
  remove(limits.always_paged, {Feature::left_padding, Feature::cache_slots});
  remove(limits.v_in_k, {Feature::append});
  remove(std::ranges::all_of(subject.head_sizes, &HeadSize::is_square), {Feature::value_size});
}

void reconcile_merge(Capabilities& subject) {
  for (const Types& types : types_of(subject)) {
    if (types.quantised()) throw InputError("a merge cannot have an FP8 type");
    if (types.kv_dtype) throw InputError("a merge cannot have kv_dtypes");
  }
  if (!std::ranges::all_of(subject.head_sizes, &HeadSize::is_square)) {
    throw InputError("a merge has one head size, not a pair");
  }
  std::erase_if(subject.features,
                [](Feature f) { return f != Feature::merge && f != Feature::lse; });
  subject.masks = {Causal::none};
  subject.layouts = {Layout::bshd};
}

}  // namespace

Capabilities all_capabilities() {
  Capabilities all{.dtypes = {DType::fp16, DType::bf16},
                   .layouts = {Layout::bshd, Layout::bhsd},
                   .masks = {kCausals.begin(), kCausals.end()},
                   .features = all_features()};
  std::erase(all.features, Feature::merge);
  std::erase(all.features, Feature::descales);
  for (Index size = 8; size <= 256; size += 8) all.head_sizes.emplace_back(size);
  all.head_sizes.insert(all.head_sizes.end(), {{192, 128}, {128, 96}, {64, 512}, {576, 512}});
  return all;
}

Capabilities fp8_capabilities() {
  Capabilities all = all_capabilities();
  all.dtypes.insert(all.dtypes.end(), kFp8Types.begin(), kFp8Types.end());
  all.kv_dtypes.assign(kFp8Types.begin(), kFp8Types.end());
  all.limits.always_fp8_cache = true;
  all.features.push_back(Feature::descales);
  reconcile_with_limits(all);
  return all;
}

Capabilities merge_capabilities() {
  Capabilities all = all_capabilities();
  all.features = {Feature::merge, Feature::lse};
  std::erase_if(all.head_sizes, [](HeadSize size) { return !size.is_square(); });
  reconcile_with_limits(all);
  return all;
}

std::vector<Types> types_of(const Capabilities& subject) {
  std::vector<Types> all;
  for (const DType type : subject.dtypes) {
    const bool is_listed = is_fp8(type) || std::ranges::count(subject.kv_dtypes, type) > 0;
    if (is_listed || !subject.limits.always_fp8_cache) all.push_back({type});
  }
  for (const DType of_cache : subject.kv_dtypes) {
    for (const DType type : subject.dtypes) {
      if (may_pair(type, of_cache)) all.push_back({type, of_cache});
    }
  }
  return all;
}

void set_types(Problem& problem, const Types& types, const Capabilities& subject) {
  problem.dtype = types.dtype;
  problem.kv_dtype = types.kv_dtype;
  problem.descales = types.quantised() && subject.has(Feature::descales);
}

void reconcile_with_limits(Capabilities& subject) {
  const Limits& limits = subject.limits;
  validate(limits);
  const auto imply = [&](Feature feature, bool implied) {
    if (implied && !subject.has(feature)) subject.features.push_back(feature);
  };
  imply(Feature::unequal_lengths, limits.max_queries == 1 || limits.queries_at_most_keys);
  imply(Feature::window, limits_windows(limits));
  imply(Feature::paged, limits.always_paged || !limits.page_sizes.empty());
  imply(Feature::value_size, !std::ranges::all_of(subject.head_sizes, &HeadSize::is_square));
  for (const Feature feature : all_features()) {
    if (const auto basis = basis_of(feature)) imply(*basis, subject.has(feature));
  }
  imply(Feature::unequal_lengths, subject.has(Feature::used_lengths));
  reconcile_types(subject);
  remove_unreachable(subject);
  if (subject.has(Feature::merge)) reconcile_merge(subject);
  if (limits.v_in_k &&
      std::ranges::any_of(subject.head_sizes, [](HeadSize s) { return s.v > s.qk; })) {
    throw InputError("V is declared to lie in K, but has more channels than K");
  }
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
  const Limits& limits = subject.limits;
  if (subject.has(Feature::merge)) {
    add(!subject.has(Feature::lse), trait_of(Feature::lse));
    add(!limits.part_counts.empty(), "other counts of parts");
    add(limits.no_empty_rows, "rows whose parts are all empty");
    return names;
  }
  const bool has_fp8 = std::ranges::any_of(types_of(subject), &Types::quantised);
  for (const Causal mask : kCausals) add(!subject.has(mask), trait_of(mask));
  for (const Feature feature : all_features()) {
    // To name a feature that is missing is to name those that need it.
    const std::optional<Feature> basis = basis_of(feature);
    const bool is_named = basis && !subject.has(*basis) && feature != Feature::paged;
    const bool applies = feature != Feature::merge && (feature != Feature::descales || has_fp8);
    add(!subject.has(feature) && applies && !is_named, trait_of(feature));
  }
  add(!has_fp8, "FP8");
  add(limits.max_queries > 0, fmt::format("Sq > {}", limits.max_queries));
  add(limits.max_keys > 0, fmt::format("Sk > {}", limits.max_keys));
  add(limits.queries_at_most_keys, "Sq > Sk");
  add(limits.no_empty_rows, "empty rows");
  add(!limits.head_counts.empty(), "other head counts");
  add(!limits.group_sizes.empty(), "other group sizes");
  add(limits_windows(limits), "other windows");
  add(!limits.page_sizes.empty(), "other page sizes");
  add(limits.dropout_without_softcap, "dropout with a softcap");
  add(limits.always_paged, "caches without pages");
  add(limits.scalar_descales && subject.has(Feature::descales), "a descale for each head");
  return names;
}

}  // namespace attncheck
