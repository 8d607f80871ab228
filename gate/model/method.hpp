// The ways in which correct attention kernels differ.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "oracle/problem.hpp"
#include "oracle/profile.hpp"

namespace attncheck {

/// Which operand of Q K' takes the scale, and is rounded again.
enum class Prescale : std::uint8_t {
  none,
  q,
  k,
  q_then_k,  // in the forward pass, and then in the backward pass
  both,      // each takes its square root
};

/// Where the backward pass gets delta.
enum class Delta : std::uint8_t {
  rounded_o,
  wide_o,   // O before its rounding
  weights,  // rowsum(P * dP)
};

/// A tile of this many keys holds a whole row, so there is no tiling.
inline constexpr Index kWholeRow = Index{1} << 30;

/// One way to compute attention. The defaults are the FlashAttention-2 paper's.
struct Method {
  Index rows = 64;  // of a tile
  Index keys = 64;
  Index splits = 1;  // unless the case forces a number
  bool last_to_first = false;
  bool base_2 = false;
  bool truncating_sums = false;   // as tensor cores have
  bool rough_functions = false;   // a cubic for exp, and a tanh that is good to 11 bits
  Index exact_exps = 0;           // of each 16 keys, those that do without the cubic
  float lag = 0;                  // how far the scores may pass the maximum before it is raised
  bool wide_weights = false;      // P and dS are not rounded
  bool uses_rounded_p = false;    // for the row sum and for dS
  bool scales_ds_first = false;   // before rounding it
  bool rounds_each_head = false;  // dK and dV, before a group is summed
  Delta delta = Delta::rounded_o;
  bool sink_first = false;     // the sink starts the first split; otherwise it joins the merge
  float weight_gain = 1;       // what P is multiplied by before it is rounded to FP8
  bool dequantises = false;    // FP8 inputs times their descales are rounded to 16 bits
  bool descales_last = false;  // V's descale is applied to the rounded O
  bool cuts_terms = false;     // as Hopper's FP8 sums do, before they add them
  bool fp8_sums = false;       // set by the model itself: truncating sums keep 13 bits

  // relaxed
  Prescale prescale = Prescale::none;
  bool normalises_first = false;  // P, before rounding it
  bool narrow_partials = false;
  bool tf32 = false;
  bool narrows_q = false;  // a float32 Q, to the type of K

  // loose
  bool narrow_gradients = false;

  // half
  bool half_accumulators = false;

  // eager
  bool narrow_products = false;  // Q K' and dP are rounded
  bool narrow_steps = false;     // and the scores again, once scaled and once a bias is added

  /// The type that P and the other operands are rounded to. Beside a float32 Q, a method that
  /// rounds anything beyond `strict` works in the type of K and V.
  [[nodiscard]] DType working_type(const Problem& problem) const;

  bool operator==(const Method&) const = default;
};

/// FlashAttention-3 in FP8, whose O stays in the tensor cores' accumulator over all keys.
inline constexpr Method kNarrowAccumulator{.rows = 128,
                                           .keys = 128,
                                           .last_to_first = true,
                                           .base_2 = true,
                                           .weight_gain = 256,
                                           .cuts_terms = true};

/// A correct kernel.
struct Variant {
  std::string_view name;
  std::string_view description;
  Profile profile;  // the tightest that admits it
  Method method;
  bool is_compared_with = false;  // a user's error is set beside this one's

  /// Whether what it is there for can happen in this problem.
  [[nodiscard]] bool applies_to(const Problem& problem) const;
};

std::span<const Variant> all_variants();

}  // namespace attncheck
