#include "cases/traits.hpp"

#include <fmt/format.h>

#include <functional>

#include "oracle/merge.hpp"

namespace attncheck {
namespace {

using Kind = Placement::Kind;

std::string layout_trait(Layout layout) {
  return fmt::format("layout {}", name_of(layout));
}

std::string head_count_trait(Index heads) {
  return fmt::format("head count {}", heads);
}

std::string group_trait(Index group) {
  return fmt::format("group size {}", group);
}

std::string window_trait(const Window& window) {
  return fmt::format("window ({}, {})", window.left, window.right);
}

/// Whether `change` makes some query see other keys.
bool sees_otherwise(const Problem& p, const std::function<void(Problem&)>& change) {
  Problem other = p;
  change(other);
  return any_query(p, [&](Index batch, Index query) {
    const Range a = p.visible_keys({.batch = batch, .row = query});
    const Range b = other.visible_keys({.batch = batch, .row = query});
    return a.size() != b.size() || (!a.empty() && a.begin != b.begin);
  });
}

bool has_mask_effect(const Problem& p) {
  const Causal other = p.causal == Causal::none ? Causal::top_left : Causal::none;
  return sees_otherwise(p, [other](Problem& changed) { changed.causal = other; });
}

/// With one key, its weight is 1 whatever its score is.
bool weighs_keys(const Problem& p) {
  return any_query(
      p, [&](Index b, Index i) { return p.visible_keys({.batch = b, .row = i}).size() > 1; });
}

/// Whether a problem has a feature, of those that go beyond dense attention. They follow strides.
bool has_feature(const Problem& p, Feature feature) {
  switch (feature) {
    case Feature::value_size: return p.head_size != p.value_size;
    case Feature::boolean_mask: return p.mask.has_value();
    case Feature::bias: return p.bias && !p.is_merge();
    case Feature::used_lengths: return !p.seqused_k.empty();
    case Feature::paged: return p.cache.page > 0;
    case Feature::merge: return p.is_merge();
    default: break;
  }
  return feature > Feature::strides &&
         std::ranges::any_of(all_options(), [&](const Option& option) {
           return option.feature == feature && option.is_used(p);
         });
}

std::string page_trait(Index rows) {
  return fmt::format("page size {}", rows);
}

std::string parts_trait(Index parts) {
  return fmt::format("part count {}", parts);
}

bool exercises(const Case& c, Feature feature) {
  const Problem& p = c.problem;
  const auto has_scores = [&] { return c.pattern != "flat" && weighs_keys(p); };
  switch (feature) {
    case Feature::lse:
    case Feature::backward:
    case Feature::bias_gradient:
    case Feature::sink_gradient: return false;
    case Feature::unequal_lengths:
      return p.packed() ? p.cu_seqlens_q != p.cu_seqlens_k : p.queries != p.keys;
    case Feature::grouped_heads: return p.group() > 1;
    case Feature::any_scale: return p.scale != default_scale(p.head_size) && has_scores();
    case Feature::window: return sees_otherwise(p, [](Problem& changed) { changed.window = {}; });
    case Feature::softcap: return p.softcap > 0 && has_scores();
    case Feature::alibi: return !p.alibi_slopes.empty() && weighs_keys(p);
    case Feature::varlen: return p.packed() && p.sequences() > 1;
    case Feature::splits: return p.splits > 1 && weighs_keys(p);
    case Feature::deterministic: return p.deterministic;
    case Feature::strides: return c.placement.kind != Kind::bshd && c.placement.kind != Kind::bhsd;
    case Feature::chunks: return sees_otherwise(p, [](Problem& changed) { changed.chunk = 0; });
    case Feature::used_lengths:
      return sees_otherwise(p, [](Problem& changed) { changed.seqused_k.clear(); });
    case Feature::bias: return has_feature(p, feature) && p.bias.value().key && weighs_keys(p);
    default: return has_feature(p, feature);
  }
}

}  // namespace

std::string trait_of(DType type) {
  return std::string(name_of(type));
}

std::string trait_of(Causal mask) {
  return mask == Causal::none ? "no mask" : fmt::format("{} causal", name_of(mask));
}

std::string trait_of(Feature feature) {
  return std::string(description_of(feature));
}

std::string trait_of(const Types& types) {
  return types_text({.dtype = types.dtype, .kv_dtype = types.kv_dtype});
}

std::string head_size_trait(HeadSize size) {
  return "head size " + size.text();
}

std::set<std::string> declinable_traits_of(const Problem& p) {
  std::set<std::string> traits;
  for (const Feature feature : all_features()) {
    if (has_feature(p, feature)) traits.insert(trait_of(feature));
  }
  if (p.packed()) traits.insert(trait_of(Feature::varlen));
  return traits;
}

std::vector<std::string> declared_traits(const Capabilities& subject) {
  const Limits& limits = subject.limits;
  std::vector<std::string> traits;
  const auto add = [&](std::string trait) {
    if (std::ranges::count(traits, trait) == 0) traits.push_back(std::move(trait));
  };
  for (const Types& types : types_of(subject)) add(trait_of(types));
  for (const Causal mask : subject.masks) {
    // A single query under that mask sees every key.
    const bool is_idle = mask == Causal::bottom_right && limits.max_queries == 1;
    if (!is_idle && !subject.has(Feature::merge)) add(trait_of(mask));
  }
  for (const Feature feature : subject.features) add(trait_of(feature));
  // With one head, the two layouts are the same.
  if (subject.layouts.size() > 1 && limits.head_counts != std::vector<Index>{1}) {
    for (const Layout layout : subject.layouts) add(layout_trait(layout));
  }
  for (const HeadSize size : subject.head_sizes) add(head_size_trait(size));
  for (const Index heads : limits.head_counts) add(head_count_trait(heads));
  for (const Index group : limits.group_sizes) add(group_trait(group));
  for (const Window& window : limits.windows) add(window_trait(window));
  for (const Index rows : limits.page_sizes) add(page_trait(rows));
  for (const Index parts : limits.part_counts) add(parts_trait(parts));
  return traits;
}

std::set<std::string> traits_of(const Case& c) {
  const Problem& p = c.problem;
  std::set<std::string> traits{types_text(p), head_size_trait(head_size_of(p)),
                               head_count_trait(as_called(p).heads), group_trait(p.group())};
  if (p.is_merge()) traits.insert(parts_trait(p.keys));
  // Until a sequence crosses into a second page, the size of a page makes no difference.
  const auto crosses = [&](Index b, Index i) {
    return p.sequence_of(b, i).keys.size() > p.cache.page;
  };
  if (p.cache.page > 0 && any_query(p, crosses)) traits.insert(page_trait(p.cache.page));
  if (has_mask_effect(p)) traits.insert(trait_of(p.causal));
  for (const Feature feature : all_features()) {
    if (exercises(c, feature)) traits.insert(trait_of(feature));
  }
  if (exercises(c, Feature::window)) traits.insert(window_trait(p.window));
  if (!exercises(c, Feature::strides) && p.kv_heads > 1 && p.keys > 1) {
    traits.insert(layout_trait(c.placement.kind == Kind::bhsd ? Layout::bhsd : Layout::bshd));
  }
  return traits;
}

bool has_property_of_family(const Case& c) {
  const Problem& p = c.problem;
  if (c.family == "causal") return p.causal != Causal::none;
  if (c.family == "empty-rows") return has_empty_rows(p);
  if (c.family == "strides") return exercises(c, Feature::strides);
  if (c.family == "latent") return p.cache.v_in_k;
  if (c.family == "heads") return p.heads > 1;
  if (c.family == "offsets") return c.placement.kind == Kind::far || p.keys > INT16_MAX;
  return true;
}

}  // namespace attncheck
