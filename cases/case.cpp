#include "cases/case.hpp"

#include <fmt/format.h>

#include "cases/masks.hpp"
#include "cases/patterns.hpp"
#include "oracle/merge.hpp"
#include "support/errors.hpp"

namespace attncheck {
namespace {

using Kind = Placement::Kind;

bool has_room_to_append(const Problem& p) {
  const auto holds_queries = [&](Index keys) { return keys >= p.queries; };
  return holds_queries(p.keys) && std::ranges::all_of(p.seqused_k, holds_queries);
}

void validate_merge(const Case& c) {
  const Problem called = as_called(c.problem);
  Case plain{{as_merge({.batch = called.batch,
                        .heads = called.heads,
                        .queries = called.queries,
                        .keys = called.keys,
                        .dtype = called.dtype})},
             c.family,
             c.pattern};
  set_head_size(plain.problem, called.head_size);
  plain.hide = c.hide;
  plain.keeps_a_key = c.keeps_a_key;
  const Problem& p = c.problem;
  if (plain.id() == c.id() && !p.quantised() && p.keys > 0 && p.queries == 1 &&
      p.bias == plain.problem.bias && p.heads % p.merged_queries == 0) {
    return;
  }
  throw InputError(
      "a merge has only sizes before 'merge', a pattern of empty parts after it, and a type of 16 "
      "bits or more");
}

}  // namespace

std::string HeadSize::text() const {
  return is_square() ? fmt::format("{}", qk) : fmt::format("{}x{}", qk, v);
}

void set_head_size(Problem& problem, HeadSize size) {
  problem.head_size = size.qk;
  problem.value_size = size.v;
  problem.scale = default_scale(size.qk);
}

void resize_head(Problem& problem, HeadSize size) {
  const double scale = problem.scale;
  const bool is_default = scale == default_scale(problem.head_size);
  set_head_size(problem, size);
  if (!is_default) problem.scale = scale;
}

std::string_view name_of(View view) {
  constexpr std::array kNames{"transposed", "fused", "padded"};
  return kNames.at(static_cast<std::size_t>(view));
}

Index far_length(const Setup& setup) {
  const Placement& placement = setup.placement;
  const Cache& cache = setup.problem.cache;
  if (cache.v_in_k && placement.far_operand == Operand::v) return 1;
  // The batch axis of a paged cache has its pages, and there is always an unused one.
  if (cache.page > 0 && is_key_side(placement.far_operand) && placement.far_axis != Axis::head) {
    return placement.far_axis == Axis::batch ? 2 : cache.page;
  }
  const Shape shape = shape_of(setup.problem, placement.far_operand);
  const std::array lengths{shape.batch, shape.heads, shape.rows};
  return lengths.at(static_cast<std::size_t>(placement.far_axis));
}

std::optional<std::string_view> remove_contradictions(Setup& s) {
  Problem& p = s.problem;
  Cache& cache = p.cache;
  std::optional<std::string_view> first;
  const auto require = [&](auto& feature, bool met, std::string_view rule) {
    using Type = std::remove_reference_t<decltype(feature)>;
    if (met || feature == Type{}) return;
    feature = {};
    first = first.value_or(rule);
  };
  const bool is_plain_batch = !p.packed() && cache.page == 0;
  require(cache.shared_pages, cache.page > 0, "shared pages need pages");
  require(cache.left_padding, is_plain_batch, "left padding goes with neither pages nor packing");
  require(cache.slots, is_plain_batch, "cache slots go with neither pages nor packing");
  require(cache.v_in_k, p.value_size <= p.head_size,
          "V can lie in K only if it has no more channels");
  require(cache.append, !p.packed() && !cache.v_in_k && has_room_to_append(p),
          "appending needs a key for each query, a batch that is not packed, and a V of its own");
  require(cache.evicted, p.window.left >= 0 || p.chunk > 0,
          "only a window or chunks can evict keys");
  require(p.mask, !p.packed(), "a mask cannot go with packing");
  require(p.bias, !p.packed(), "a bias cannot go with packing");
  require(s.hide, p.mask || p.bias, "hidden keys need a mask or a bias");
  require(s.keeps_a_key, p.mask || !s.hide.empty(), "'nonempty' needs hidden keys");
  require(p.bias_gradient, p.bias && !p.is_forward_only(),
          "dBias needs a bias and a backward pass");
  require(p.sink_gradient, p.sinks && !p.is_forward_only(),
          "dSinks needs sinks and a backward pass");
  require(p.descales, p.quantised(), "descales need an FP8 type");
  require(p.scalar_descales, p.descales, "'scalar' needs descales");
  require(p.dropout, !p.quantised() && !p.has_wide_q() && cache == Cache{},
          "dropout goes with neither FP8, a cache, nor a Q that is wider than K");
  return first;
}

void validate(const Case& c) {
  const Problem& p = c.problem;
  validate(p);
  pattern_named(c.pattern);
  if (!c.hide.empty()) mask_pattern_named(c.hide);
  if (c.placement.kind == Kind::far && far_length(c) < 2) {
    throw InputError("a far stride needs an axis of at least two entries");
  }
  if (p.is_merge()) validate_merge(c);
  Setup copy = c;
  if (const auto rule = remove_contradictions(copy)) throw InputError("{}", *rule);
  const double pairs = double(p.batch * p.heads) * double(p.queries) * double(p.keys);
  if (p.dropout > 0 && pairs > double(kMaxElements)) {
    throw InputError("with dropout, a case may have at most {} scores", kMaxElements);
  }
  // Each sequence may have a page that is nearly empty.
  const double paged = double(p.sequences() + 2) * double(p.cache.page) *
                       double(p.kv_heads * std::max(p.head_size, p.value_size));
  if (paged > double(kMaxElements)) {
    throw InputError("pages of {} rows would take more than {} elements", p.cache.page,
                     kMaxElements);
  }
}

}  // namespace attncheck
