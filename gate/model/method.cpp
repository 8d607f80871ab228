#include "gate/model/method.hpp"

#include <array>

namespace attncheck {
namespace {

using enum Profile;

constexpr std::array kVariants = std::to_array<Variant>({
    {"paper", "the paper's algorithm, in tiles of 64", strict, {}, true},
    {"fa2",
     "tiles of 128 from last to first, base 2, truncating sums, dK and dV rounded for each head",
     strict,
     {.rows = 128,
      .keys = 128,
      .last_to_first = true,
      .base_2 = true,
      .truncating_sums = true,
      .rounds_each_head = true,
      .weight_gain = 256},
     true},
    {"fa3-fp8", "P is scaled by 256, and O stays in an accumulator that cuts each term to 13 bits",
     strict, kNarrowAccumulator, true},
    {"fa4",
     "the maximum is raised only when passed by 2^8; a quarter of the keys take a cubic for exp",
     strict,
     {.rows = 128,
      .keys = 128,
      .last_to_first = true,
      .base_2 = true,
      .truncating_sums = true,
      .rough_functions = true,
      .exact_exps = 12,
      .lag = 8}},
    {"small-tiles",
     "tiles of 16, truncating sums",
     strict,
     {.rows = 16, .keys = 16, .truncating_sums = true}},
    {"split",
     "the keys in five parts, tiles of 32",
     strict,
     {.keys = 32, .splits = 5, .sink_first = true, .weight_gain = 448}},
    {"lazy",
     "the maximum is raised only when passed by 2^8; the row sum and dS use the rounded P",
     strict,
     {.keys = 32, .base_2 = true, .lag = 8, .uses_rounded_p = true, .sink_first = true},
     true},
    {"rough-functions",
     "a cubic for exp, an 11-bit tanh, lazy rescaling",
     strict,
     {.base_2 = true, .rough_functions = true, .lag = 8}},
    {"rounded-p",
     "the row sum and dS use the rounded P; dS is scaled before it is rounded",
     strict,
     {.last_to_first = true, .uses_rounded_p = true, .scales_ds_first = true}},
    {"wide-o", "delta from O before its rounding", strict, {.delta = Delta::wide_o}},
    {"round-once",
     "whole rows in float32, delta as rowsum(P dP), only the results rounded",
     strict,
     {.keys = kWholeRow, .wide_weights = true, .delta = Delta::weights}},
    {"dequantising",
     "FP8 inputs are multiplied by their descales and rounded to 16 bits",
     strict,
     {.dequantises = true},
     true},
    {"late-descale",
     "O is rounded, multiplied by V's descale and rounded again",
     strict,
     {.descales_last = true},
     true},

    {"prescaled-q", "Q is scaled and rounded", relaxed, {.base_2 = true, .prescale = Prescale::q}},
    {"prescaled-q-then-k",
     "Q is scaled and rounded in the forward pass, and K in the backward pass",
     relaxed,
     {.rows = 128, .base_2 = true, .prescale = Prescale::q_then_k},
     true},
    {"narrow-partials",
     "the keys in four parts, whose outputs are rounded",
     relaxed,
     {.splits = 4, .narrow_partials = true}},
    {"normalised-p",
     "whole rows, with P divided by its sum before it is rounded",
     relaxed,
     {.keys = kWholeRow, .uses_rounded_p = true, .normalises_first = true},
     true},
    {"tf32", "operands cut to TF32", relaxed, {.truncating_sums = true, .tf32 = true}, true},

    {"narrow-gradients",
     "gradients are stored in 16 bits after each tile of 32",
     loose,
     {.rows = 32, .keys = 32, .narrow_gradients = true},
     true},
    {"half-accumulators",
     "every product accumulates in fp16, with O kept normalised",
     half,
     {.rows = 16, .keys = 16, .normalises_first = true, .half_accumulators = true},
     true},
    {"eager",
     "separate operations on whole rows, each of which rounds its result",
     eager,
     {.keys = kWholeRow,
      .uses_rounded_p = true,
      .delta = Delta::weights,
      .normalises_first = true,
      .narrow_products = true,
      .narrow_steps = true},
     true},
});

}  // namespace

DType Method::working_type(const Problem& problem) const {
  const bool narrows = narrows_q || prescale != Prescale::none || normalises_first ||
                       narrow_partials || half_accumulators || narrow_products || narrow_steps;
  return narrows && problem.has_wide_q() ? problem.kv_type() : problem.output_type();
}

bool Variant::applies_to(const Problem& problem) const {
  const DType type = problem.narrow_type();
  if (method.narrows_q) return problem.has_wide_q();
  if (method.cuts_terms) return is_fp8(problem.dtype);
  if (method.dequantises || method.descales_last) return problem.descales;
  if (method.half_accumulators) return type == DType::fp16;
  if (method.narrow_steps && (problem.quantised() || problem.is_merge())) return false;
  if (method.tf32) return problem.dtype == DType::fp32;
  return profile == strict || type != DType::fp32;
}

std::span<const Variant> all_variants() {
  return kVariants;
}

}  // namespace attncheck
