// The tensors of an attention call. Files, placement in memory, the worker's messages, the Python
// bridge and reports all loop over the table here.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "oracle/format.hpp"

namespace attncheck {

enum class Operand : std::uint8_t {
  q,
  k,
  v,
  d_o,
  o,
  lse,
  dq,
  dk,
  dv,
  mask,
  bias,
  alibi_slopes,
  cu_seqlens_q,
  cu_seqlens_k,
  dbias,
  sinks,
  dsinks,
  keep,
  q_descale,
  k_descale,
  v_descale,
  seqused_q,
  seqused_k,
  block_table,
  cache_leftpad,
  cache_batch_idx,
  k_new,
  v_new,
  o_parts,
  lse_parts,
};

/// The axes of an operand, in the order in which the oracle holds them.
enum class Axes : std::uint8_t {
  like_q,        // (B, H, Sq, D)
  like_k,        // (B, Hkv, Sk, D)
  like_v,        // (B, Hkv, Sk, Dv)
  like_o,        // (B, H, Sq, Dv)
  per_query,     // (B, H, Sq)
  per_score,     // (B, H, Sq, Sk), where an axis of 1 is repeated
  per_head,      // (B, H)
  offsets,       // (B + 1)
  per_sink,      // (H)
  per_kv_head,   // (B, Hkv)
  per_sequence,  // (B)
  per_page,      // (B, pages of a sequence)
};

enum class Pass : std::uint8_t { forward, backward };

/// The pass that first reads an operand, or that writes it. The backward pass also reads all that
/// the forward pass read and wrote.
enum class Role : std::uint8_t {
  forward_input,
  backward_input,
  forward_output,
  backward_output,
  stored_input,  // of the forward pass. It says or holds where K and V are, so the oracle has none
};

struct OperandInfo {
  Operand operand;
  std::string_view name;    // in files and reports
  std::string_view symbol;  // in the papers and in messages
  Axes axes;
  std::optional<DType> dtype;  // none for the type that the kernel computes in
  Role role;
  std::string_view aliases;  // other names that people save it under, with spaces between
  std::optional<Operand> gradient_of;
};

// The strides of a `strided` case depend on an operand's place here, so new rows go at the end.
// clang-format off
inline constexpr auto kOperandTable = std::to_array<OperandInfo>({
    {Operand::q, "q", "Q", Axes::like_q, {}, Role::forward_input, "query queries query_states"},
    {Operand::k, "k", "K", Axes::like_k, {}, Role::forward_input,
     "key keys key_states k_cache key_cache"},
    {Operand::v, "v", "V", Axes::like_v, {}, Role::forward_input,
     "value values value_states v_cache value_cache"},
    {Operand::d_o, "do", "dO", Axes::like_o, {}, Role::backward_input,
     "d_o dout d_out doutput grad_o grad_out grad_output o_grad out_grad o.grad out.grad"},
    {Operand::o, "o", "O", Axes::like_o, {}, Role::forward_output,
     "out output attn_out attn_output"},
    {Operand::lse, "lse", "LSE", Axes::per_query, DType::fp32, Role::forward_output,
     "softmax_lse logsumexp"},
    {Operand::dq, "dq", "dQ", Axes::like_q, {}, Role::backward_output,
     "d_q grad_q q_grad q.grad dquery grad_query query_grad query.grad", Operand::q},
    {Operand::dk, "dk", "dK", Axes::like_k, {}, Role::backward_output,
     "d_k grad_k k_grad k.grad dkey grad_key key_grad key.grad", Operand::k},
    {Operand::dv, "dv", "dV", Axes::like_v, {}, Role::backward_output,
     "d_v grad_v v_grad v.grad dvalue grad_value value_grad value.grad", Operand::v},
    // True for a visible key.
    {Operand::mask, "mask", "mask", Axes::per_score, DType::boolean, Role::forward_input,
     "attn_mask"},
    // Added to the scores last. -inf hides a key.
    {Operand::bias, "bias", "bias", Axes::per_score, {}, Role::forward_input, "attn_bias"},
    {Operand::alibi_slopes, "alibi_slopes", "alibi_slopes", Axes::per_head, DType::fp32,
     Role::forward_input},
    {Operand::cu_seqlens_q, "cu_seqlens_q", "cu_seqlens_q", Axes::offsets, DType::int32,
     Role::forward_input, "cu_seq_q"},
    {Operand::cu_seqlens_k, "cu_seqlens_k", "cu_seqlens_k", Axes::offsets, DType::int32,
     Role::forward_input, "cu_seq_k cu_seqlens_kv"},
    {Operand::dbias, "dbias", "dBias", Axes::per_score, {}, Role::backward_output,
     "d_bias grad_bias bias_grad bias.grad attn_bias.grad", Operand::bias},
    // A score for each head, which joins the sum of every row and has no value.
    {Operand::sinks, "sinks", "sinks", Axes::per_sink, DType::fp32, Role::forward_input,
     "learnable_sink s_aux"},
    {Operand::dsinks, "dsinks", "dSinks", Axes::per_sink, DType::fp32, Role::backward_output,
     "d_sinks dsink grad_sinks sinks_grad sinks.grad", Operand::sinks},
    // True for a weight that dropout keeps. No kernel is given it.
    {Operand::keep, "keep", "keep", Axes::per_score, DType::boolean, Role::forward_input,
     "keep_mask"},
    // The oracle's Q, K and V have been multiplied by these already.
    {Operand::q_descale, "q_descale", "q_descale", Axes::per_kv_head, DType::fp32,
     Role::forward_input, "descale_q"},
    {Operand::k_descale, "k_descale", "k_descale", Axes::per_kv_head, DType::fp32,
     Role::forward_input, "descale_k"},
    {Operand::v_descale, "v_descale", "v_descale", Axes::per_kv_head, DType::fp32,
     Role::forward_input, "descale_v"},
    {Operand::seqused_q, "seqused_q", "seqused_q", Axes::per_sequence, DType::int32,
     Role::forward_input},
    {Operand::seqused_k, "seqused_k", "seqused_k", Axes::per_sequence, DType::int32,
     Role::forward_input, "cache_seqlens"},
    {Operand::block_table, "block_table", "block_table", Axes::per_page, DType::int32,
     Role::stored_input, "page_table block_tables"},
    {Operand::cache_leftpad, "cache_leftpad", "cache_leftpad", Axes::per_sequence, DType::int32,
     Role::stored_input, "leftpad_k"},
    {Operand::cache_batch_idx, "cache_batch_idx", "cache_batch_idx", Axes::per_sequence,
     DType::int32, Role::stored_input},
    // The rows that are appended to a cache, one for each query.
    {Operand::k_new, "k_new", "new K", Axes::like_k, {}, Role::stored_input},
    {Operand::v_new, "v_new", "new V", Axes::like_v, {}, Role::stored_input},
    // What a merge is given. The parts are the outermost axis, which here is joined with B.
    {Operand::o_parts, "o_parts", "o_parts", Axes::like_o, {}, Role::stored_input},
    {Operand::lse_parts, "lse_parts", "lse_parts", Axes::per_query, DType::fp32,
     Role::stored_input},
});
// clang-format on

constexpr const OperandInfo& info_of(Operand operand) {
  return kOperandTable.at(static_cast<std::size_t>(operand));
}

static_assert(std::ranges::all_of(kOperandTable,
                                  [](const OperandInfo& row) {
                                    return &info_of(row.operand) == &row;
                                  }),
              "the table must be in the order of the enumeration");

constexpr std::string_view name_of(Operand operand) {
  return info_of(operand).name;
}

constexpr std::string_view symbol_of(Operand operand) {
  return info_of(operand).symbol;
}

constexpr bool is_gradient(Operand operand) {
  return info_of(operand).role == Role::backward_output;
}

constexpr bool is_output(Operand operand) {
  return info_of(operand).role == Role::forward_output || is_gradient(operand);
}

/// The first pass that it takes part in.
constexpr Pass pass_of(Operand operand) {
  const bool backward = info_of(operand).role == Role::backward_input || is_gradient(operand);
  return backward ? Pass::backward : Pass::forward;
}

constexpr bool is_written_by(Pass pass, Operand operand) {
  return is_output(operand) && pass_of(operand) == pass;
}

/// Whether its rows are keys, and not queries.
constexpr bool is_key_side(Operand operand) {
  return info_of(operand).axes == Axes::like_k || info_of(operand).axes == Axes::like_v;
}

/// Whether it has a row of channels for each query or key. Only such a tensor has a layout and
/// strides to choose; the others are packed in the order of their axes.
constexpr bool has_channels(Operand operand) {
  const Axes axes = info_of(operand).axes;
  return axes == Axes::like_q || axes == Axes::like_o || is_key_side(operand);
}

/// Whether it is a gradient whose rows are neither queries nor keys: that of a bias or of sinks.
constexpr bool is_score_gradient(Operand operand) {
  return is_gradient(operand) && !has_channels(operand);
}

/// Whether an element of this output may depend on many queries.
constexpr bool sums_over_queries(Operand output) {
  return is_key_side(output) || is_score_gradient(output);
}

/// Each of Q, K and V, and the descale that it has in FP8.
inline constexpr std::array<std::pair<Operand, Operand>, 3> kDescales{
    {{Operand::q, Operand::q_descale},
     {Operand::k, Operand::k_descale},
     {Operand::v, Operand::v_descale}}};

/// The operands for which a predicate holds, in the table's order.
template <auto Wanted>
constexpr auto operands_where() {
  std::array<Operand, std::ranges::count_if(kOperandTable, Wanted, &OperandInfo::operand)> found{};
  auto* next = found.begin();
  for (const OperandInfo& row : kOperandTable) {
    if (Wanted(row.operand)) *next++ = row.operand;
  }
  return found;
}

constexpr bool is_any(Operand /*operand*/) {
  return true;
}

constexpr bool is_channel_operand(Operand operand) {
  return has_channels(operand) && info_of(operand).role != Role::stored_input;
}

constexpr bool is_channel_input(Operand operand) {
  return is_channel_operand(operand) && !is_output(operand);
}

inline constexpr auto kOperands = operands_where<is_any>();
inline constexpr auto kOutputs = operands_where<is_output>();
inline constexpr auto kGradients = operands_where<is_gradient>();
inline constexpr auto kChannelOperands = operands_where<is_channel_operand>();
inline constexpr auto kChannelInputs = operands_where<is_channel_input>();  // Q, K, V and dO

/// A T for each operand.
template <class T>
class PerOperand {
 public:
  constexpr PerOperand() = default;
  /// Those that are not listed get T's default.
  constexpr PerOperand(std::initializer_list<std::pair<Operand, T>> entries) {
    for (const auto& [operand, value] : entries) (*this)[operand] = value;
  }

  constexpr T& operator[](Operand operand) { return values_[static_cast<std::size_t>(operand)]; }
  constexpr const T& operator[](Operand operand) const {
    return values_[static_cast<std::size_t>(operand)];
  }

 private:
  std::array<T, kOperandTable.size()> values_{};
};

}  // namespace attncheck
