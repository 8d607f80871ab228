#include "gate/subjects/cuda/c_interface.hpp"

#include "cases/cache_layout.hpp"
#include "oracle/merge.hpp"
#include "support/errors.hpp"

namespace attncheck {
namespace {

template <class T>
struct Flag {
  std::uint32_t bit;
  T value;
};

constexpr auto kTypeFlags = std::to_array<Flag<DType>>({{ATTNCHECK_FP16, DType::fp16},
                                                        {ATTNCHECK_BF16, DType::bf16},
                                                        {ATTNCHECK_FP32, DType::fp32},
                                                        {ATTNCHECK_E4M3, DType::e4m3},
                                                        {ATTNCHECK_E5M2, DType::e5m2}});

constexpr auto kLayoutFlags =
    std::to_array<Flag<Layout>>({{ATTNCHECK_BSHD | ATTNCHECK_STRIDED, Layout::bshd},
                                 {ATTNCHECK_BHSD | ATTNCHECK_STRIDED, Layout::bhsd}});

constexpr auto kMaskFlags =
    std::to_array<Flag<Causal>>({{ATTNCHECK_NO_MASK, Causal::none},
                                 {ATTNCHECK_CAUSAL_BOTTOM_RIGHT, Causal::bottom_right},
                                 {ATTNCHECK_CAUSAL_TOP_LEFT, Causal::top_left}});

constexpr auto kFeatureFlags = std::to_array<Flag<Feature>>({
    {ATTNCHECK_LSE, Feature::lse},
    {ATTNCHECK_BACKWARD, Feature::backward},
    {ATTNCHECK_UNEQUAL_LENGTHS, Feature::unequal_lengths},
    {ATTNCHECK_GROUPED_HEADS, Feature::grouped_heads},
    {ATTNCHECK_ANY_SCALE, Feature::any_scale},
    {ATTNCHECK_WINDOW, Feature::window},
    {ATTNCHECK_SOFTCAP, Feature::softcap},
    {ATTNCHECK_ALIBI, Feature::alibi},
    {ATTNCHECK_VARLEN, Feature::varlen},
    {ATTNCHECK_SPLITS, Feature::splits},
    {ATTNCHECK_DETERMINISTIC, Feature::deterministic},
    {ATTNCHECK_CHUNKS, Feature::chunks},
    {ATTNCHECK_BOOLEAN_MASK, Feature::boolean_mask},
    {ATTNCHECK_BIAS, Feature::bias},
    {ATTNCHECK_BIAS_GRADIENT, Feature::bias_gradient},
    {ATTNCHECK_SINKS, Feature::sinks},
    {ATTNCHECK_SINK_GRADIENT, Feature::sink_gradient},
    {ATTNCHECK_DROPOUT, Feature::dropout},
    {ATTNCHECK_DESCALES, Feature::descales},
    {ATTNCHECK_USED_LENGTHS, Feature::used_lengths},
    {ATTNCHECK_PAGED, Feature::paged},
    {ATTNCHECK_LEFT_PADDING, Feature::left_padding},
    {ATTNCHECK_CACHE_SLOTS, Feature::cache_slots},
    {ATTNCHECK_APPEND, Feature::append},
    {ATTNCHECK_MERGE, Feature::merge},
});

// Suites grow with these, and no tile or head comes near them.
constexpr int kMaxHeadSize = 4096;
constexpr int kMaxMultiple = 4096;

/// A bit that this version does not know would be a feature passed without being tried.
template <class T, std::size_t N>
std::vector<T> decode(std::string_view field, std::uint64_t bits,
                      const std::array<Flag<T>, N>& flags) {
  std::vector<T> values;
  std::uint64_t unknown = bits;
  for (const auto& [bit, value] : flags) {
    if ((bits & bit) != 0) values.push_back(value);
    unknown &= ~std::uint64_t{bit};
  }
  if (unknown != 0) {
    throw InputError("the kernel's declaration has unknown {}: {:#x}", field, unknown);
  }
  return values;
}

template <class T, std::size_t N>
std::uint32_t encode(T value, const std::array<Flag<T>, N>& flags) {
  return std::ranges::find(flags, value, &Flag<T>::value)->bit;
}

Index checked(std::string_view field, int value, int limit) {
  if (value < 0 || value > limit) {
    throw InputError("the kernel's declaration has {} in {}; the limit is {}", value, field, limit);
  }
  return value;
}

Limits limits_from(const attncheck_declaration& d) {
  std::uint64_t unknown = d.preconditions;
  const auto take = [&](std::uint64_t bit) {
    unknown &= ~bit;
    return (d.preconditions & bit) != 0;
  };
  const auto until_zero = [](std::span<const std::int32_t> list) {
    return std::vector<Index>(list.begin(), std::ranges::find(list, 0));
  };
  Limits limits{.max_queries = d.max_queries,
                .max_keys = d.max_keys,
                .queries_at_most_keys = take(ATTNCHECK_QUERIES_AT_MOST_KEYS),
                .no_empty_rows = take(ATTNCHECK_NO_EMPTY_ROWS),
                .head_counts = until_zero(d.head_counts),
                .group_sizes = until_zero(d.group_sizes),
                .causal_windows = take(ATTNCHECK_CAUSAL_WINDOWS),
                .left_windows = take(ATTNCHECK_LEFT_WINDOWS),
                .symmetric_windows = take(ATTNCHECK_SYMMETRIC_WINDOWS),
                .page_sizes = until_zero(d.page_sizes),
                .part_counts = until_zero(d.part_counts),
                .always_paged = take(ATTNCHECK_ALWAYS_PAGED),
                .always_fp8_cache = take(ATTNCHECK_ALWAYS_KV_DTYPES),
                .scalar_descales = take(ATTNCHECK_SCALAR_DESCALES),
                .v_in_k = take(ATTNCHECK_V_IN_K),
                .dropout_without_softcap = take(ATTNCHECK_DROPOUT_WITHOUT_SOFTCAP)};
  for (const auto& [left, right] : d.windows) {
    if (left == 0 && right == 0) break;
    limits.windows.push_back({left, right});
  }
  if (unknown != 0) {
    throw InputError("the kernel's declaration has unknown preconditions: {:#x}", unknown);
  }
  return limits;
}

attncheck_scores scores_at(void* data, const Strides& strides, const ScoreAxes& axes) {
  return {data, axes.batch ? strides.batch : 0, axes.head ? strides.head : 0,
          axes.query ? strides.row : 0, int(axes.key)};
}

}  // namespace

Capabilities capabilities_from(const attncheck_declaration& d) {
  Capabilities c{
      .dtypes = decode("dtypes", d.dtypes, kTypeFlags),
      .layouts = decode("layouts", d.layouts, kLayoutFlags),
      .masks = decode("masks", d.masks, kMaskFlags),
      .features = decode("features", d.features, kFeatureFlags),
      .query_multiple =
          std::max<Index>(checked("query_multiple", d.query_multiple, kMaxMultiple), 1),
      .key_multiple = std::max<Index>(checked("key_multiple", d.key_multiple, kMaxMultiple), 1)};
  for (int n = 0; n < ATTNCHECK_MAX_HEAD_SIZES && d.head_sizes[n] != 0; ++n) {
    const Index size = checked("head_sizes", d.head_sizes[n], kMaxHeadSize);
    const Index of_v = checked("value_sizes", d.value_sizes[n], kMaxHeadSize);
    c.head_sizes.emplace_back(size, of_v == 0 ? size : of_v);
  }
  c.kv_dtypes = decode("kv_dtypes", d.kv_dtypes, kTypeFlags);
  if ((d.layouts & ATTNCHECK_STRIDED) != 0) c.features.push_back(Feature::strides);
  if (!std::isfinite(d.fixed_scale)) {
    throw InputError("the kernel declares a scale that is not finite");
  }
  if (d.fixed_scale != 0 && !c.has(Feature::any_scale)) c.fixed_scale = d.fixed_scale;

  const auto require = [](bool empty, std::string_view field) {
    if (empty) throw InputError("the kernel's declaration has no {}", field);
  };
  require(c.dtypes.empty(), "dtypes");
  require(c.head_sizes.empty(), "head_sizes");
  require(c.layouts.empty() && !c.has(Feature::merge), "layouts");
  require(c.masks.empty() && !c.has(Feature::merge), "masks");
  c.limits = limits_from(d);
  reconcile_with_limits(c);
  return c;
}

Conventions conventions_from(const attncheck_declaration& d) {
  constexpr std::array kEmptyRowLse{-HUGE_VAL, HUGE_VAL, 0.0};
  std::uint32_t unknown = d.conventions;
  const auto take = [&](std::uint32_t bit) {
    unknown &= ~bit;
    return (d.conventions & bit) != 0;
  };
  const Conventions conventions{.lse_base_2 = take(ATTNCHECK_LSE_BASE_2),
                                .empty_row_lse = kEmptyRowLse.at(checked(
                                    "empty_row_lse", d.empty_row_lse, ATTNCHECK_EMPTY_ZERO)),
                                .alibi_by_key = take(ATTNCHECK_ALIBI_BY_KEY),
                                .clears_spare_rows = take(ATTNCHECK_CLEARS_SPARE_ROWS),
                                .reads_padding = take(ATTNCHECK_READS_PADDING),
                                .zeroed_outputs = take(ATTNCHECK_ZEROED_OUTPUTS),
                                .finite_cache = take(ATTNCHECK_FINITE_CACHE),
                                .finite_before_window = take(ATTNCHECK_FINITE_BEFORE_WINDOW)};
  if (unknown != 0) {
    throw InputError("the kernel's declaration has unknown conventions: {:#x}", unknown);
  }
  return conventions;
}

attncheck_call call_for(const Setup& setup) {
  const Problem p = as_called(setup.problem);
  const Shape cache = CacheLayout(p).shape(1);
  const auto narrow = [](Index n) { return static_cast<std::int32_t>(n); };
  return {.size = sizeof(attncheck_call),
          .dtype = encode(p.dtype, kTypeFlags),
          .mask = encode(p.causal, kMaskFlags),
          .batch = narrow(p.sequences()),
          .heads = narrow(p.heads),
          .kv_heads = narrow(p.kv_heads),
          .queries = narrow(p.packed() ? longest_sequence(p.cu_seqlens_q) : p.queries),
          .keys = narrow(p.packed() ? longest_sequence(p.cu_seqlens_k) : p.keys),
          .head_size = narrow(p.head_size),
          .scale = static_cast<float>(p.scale),
          .window_left = narrow(p.window.left),
          .window_right = narrow(p.window.right),
          .softcap = static_cast<float>(p.softcap),
          .total_queries = narrow(p.packed() ? p.queries : 0),
          .total_keys = narrow(p.packed() ? p.keys : 0),
          .splits = narrow(p.splits),
          .deterministic = int(p.deterministic),
          .value_size = narrow(p.value_size),
          .kv_dtype = encode(p.kv_type(), kTypeFlags),
          .chunk = narrow(p.chunk),
          .dropout_p = static_cast<float>(p.dropout),
          .dropout_seed = p.dropout > 0 ? setup.dropout_seed : 0,
          .page_size = narrow(p.cache.page),
          .kv_entries = narrow(cache.batch),
          .kv_rows = narrow(cache.rows)};
}

void set_tensor(attncheck_call& call, const Problem& problem, Operand operand, void* data,
                const Strides& strides) {
  const attncheck_tensor tensor{data, strides.batch, strides.row, strides.head};
  auto* floats = static_cast<float*>(data);
  auto* integers = static_cast<std::int32_t*>(data);
  switch (operand) {
    case Operand::q: call.q = tensor; break;
    case Operand::k:
      call.k = tensor;
      if (problem.cache.v_in_k) call.v = tensor;
      break;
    case Operand::v: call.v = tensor; break;
    case Operand::d_o: call.d_o = tensor; break;
    case Operand::o: call.o = tensor; break;
    case Operand::dq: call.dq = tensor; break;
    case Operand::dk: call.dk = tensor; break;
    case Operand::dv: call.dv = tensor; break;
    case Operand::lse: call.lse = floats; break;
    case Operand::alibi_slopes: call.alibi_slopes = floats; break;
    case Operand::cu_seqlens_q: call.cu_seqlens_q = integers; break;
    case Operand::cu_seqlens_k: call.cu_seqlens_k = integers; break;
    case Operand::mask: call.attn_mask = scores_at(data, strides, problem.mask.value()); break;
    case Operand::bias: call.bias = scores_at(data, strides, problem.bias.value()); break;
    case Operand::dbias: call.dbias = scores_at(data, strides, problem.bias.value()); break;
    case Operand::sinks: call.sinks = floats; break;
    case Operand::dsinks: call.dsinks = floats; break;
    case Operand::q_descale: call.q_descale = floats; break;
    case Operand::k_descale: call.k_descale = floats; break;
    case Operand::v_descale: call.v_descale = floats; break;
    case Operand::lse_parts: call.lse_parts = floats; break;
    case Operand::seqused_k: call.seqused_k = integers; break;
    case Operand::cache_leftpad: call.cache_leftpad = integers; break;
    case Operand::cache_batch_idx: call.cache_batch_idx = integers; break;
    case Operand::block_table:
      call.block_table = integers;
      call.pages_per_sequence = static_cast<std::int32_t>(strides.batch);
      break;
    case Operand::k_new: call.k_new = tensor; break;
    case Operand::v_new: call.v_new = tensor; break;
    case Operand::o_parts: call.o_parts = data; break;
    case Operand::keep:
    case Operand::seqused_q: throw InputError("attncheck.h has no field for {}", name_of(operand));
  }
}

}  // namespace attncheck
