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
};

/// The axes of an operand, in the order in which the oracle holds them.
enum class Axes : std::uint8_t {
  like_q,     // (B, H, Sq, D)
  like_k,     // (B, Hkv, Sk, D)
  like_v,     // (B, Hkv, Sk, Dv)
  like_o,     // (B, H, Sq, Dv)
  per_query,  // (B, H, Sq)
  per_score,  // (B, H, Sq, Sk), where an axis of 1 is repeated
  per_head,   // (B, H)
  offsets,    // (B + 1)
};

enum class Pass : std::uint8_t { forward, backward };

/// The pass that first reads an operand, or that writes it. The backward pass also reads all that
/// the forward pass read and wrote.
enum class Role : std::uint8_t { forward_input, backward_input, forward_output, backward_output };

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
    {Operand::k, "k", "K", Axes::like_k, {}, Role::forward_input, "key keys key_states"},
    {Operand::v, "v", "V", Axes::like_v, {}, Role::forward_input, "value values value_states"},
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
    // True for a visible key. A file's mask is folded into the bias as it is read.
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

constexpr bool is_channel_input(Operand operand) {
  return has_channels(operand) && !is_output(operand);
}

inline constexpr auto kOperands = operands_where<is_any>();
inline constexpr auto kOutputs = operands_where<is_output>();
inline constexpr auto kGradients = operands_where<is_gradient>();
inline constexpr auto kChannelOperands = operands_where<has_channels>();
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
