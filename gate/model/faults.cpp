#include "gate/model/faults.hpp"

#include <array>
#include <bit>

namespace attncheck {
namespace {

using enum Fault;
using enum Passes;

constexpr std::array kFaults = std::to_array<FaultInfo>({
    {last_key_dropped, "last-key-dropped", "tail tile", "the last key is left out", both},
    {tail_scored_zero, "tail-scored-zero", "tail tile",
     "keys past the end of the last tile are scored 0 instead of masked", forward, Tiling::keys},
    {tail_unmasked_backward, "tail-unmasked-backward", "tail tile",
     "keys past the end of the last tile are not masked, so their dS overflows and meets a K of 0",
     backward, Tiling::keys},
    {tail_rows_skipped, "tail-rows-skipped", "tail tile",
     "a last tile of queries that is not full is skipped", both, Tiling::rows},
    {nan_past_the_end, "nan-past-the-end", "NaN in padding",
     "rows of V past the end are read, and a weight of 0 times NaN is NaN", forward, Tiling::keys},
    {padding_overflows_dv, "padding-overflows-dv", "NaN in padding",
     "padding is given a score of 0, so its weight exp(-LSE) overflows and makes dV NaN", backward},

    {causal_one_more, "causal-one-more", "causal alignment",
     "the causal mask shows one key too many", both},
    {causal_one_fewer, "causal-one-fewer", "causal alignment", "the causal mask hides the diagonal",
     both},
    {leak_at_tile_edge, "leak-at-tile-edge", "causal alignment",
     "where the mask ends at the edge of a tile, the next key leaks in", both, Tiling::keys},
    {other_alignment, "other-alignment", "causal alignment",
     "the causal mask has the other alignment", both},
    {causal_ignored, "causal-ignored", "causal alignment", "the causal mask is not applied", both},
    {always_causal, "always-causal", "causal alignment",
     "a causal mask is applied, though none was asked for", both},
    {always_top_left, "always-top-left", "causal alignment",
     "a top-left causal mask is applied, though none was asked for", both},
    {window_one_more, "window-one-more", "window", "the window reaches one key too far back", both},
    {window_one_fewer, "window-one-fewer", "window", "the window reaches back one key too few",
     both},
    {window_right_one_more, "window-right-one-more", "window",
     "the window reaches one key too far ahead", both},
    {window_right_one_fewer, "window-right-one-fewer", "window",
     "the window reaches ahead one key too few", both},
    {window_clamped, "window-clamped", "window",
     "the window's right side is clamped to the number of keys", both},
    {v_in_first_window, "v-in-first-window", "window",
     "V is zeroed outside the window of a tile's first query, while P keeps those keys", forward,
     Tiling::rows},
    {mask_minus_1e4, "mask-minus-1e4", "finite sentinel",
     "masked scores are set to -10,000 instead of -inf", both, Tiling::keys},
    {mask_minus_5e4, "mask-minus-5e4", "finite sentinel",
     "masked scores are set to -50,000 instead of -inf", both, Tiling::keys},
    {position_in_16_bits, "position-in-16-bits", "index overflow",
     "a key's position is held in 16 bits, so keys from 32,768 on are masked", both},

    {empty_row_nan, "empty-row-nan", "fully masked rows",
     "a row that sees no key is divided by its sum of 0", forward},
    {inf_minus_inf, "inf-minus-inf", "-inf minus -inf",
     "while a row has seen no key, its maximum of -inf is subtracted from itself", forward,
     Tiling::all},
    {max_starts_at_zero, "max-starts-at-zero", "finite sentinel",
     "the running maximum starts at 0 instead of -inf", forward},
    {max_starts_finite, "max-starts-finite", "finite sentinel",
     "the running maximum starts at a finite number, such as -50,000, instead of -inf", forward},
    {finite_max_and_mask, "finite-max-and-mask", "finite sentinel",
     "the running maximum starts at -50,000 in base-2 units, and masked scores take the same value",
     forward, Tiling::keys},
    {no_max, "no-max", "large logits", "the maximum is not subtracted before exp", forward},
    {one_rescale_skipped, "one-rescale-skipped", "online softmax",
     "O is not rescaled to the new maximum at the second tile", forward, Tiling::order},
    {no_rescale, "no-rescale", "online softmax", "O is not rescaled when the maximum rises",
     forward, Tiling::order},
    {fused_scale, "fused-scale", "large logits",
     "the maximum is rounded after scaling, while a fused multiply-add keeps the score exact",
     forward},
    {epsilon_in_sum, "epsilon-in-sum", "online softmax", "1e-6 is added to the row sum", forward},
    {wrong_scale, "wrong-scale", "scale", "the scale is 1% too large", both},
    {short_log2e, "short-log2e", "scale", "log2(e) is taken as 1.44", both},
    {lse_base, "lse-base", "LSE convention", "LSE is in the other base", forward},
    {empty_lse, "empty-lse", "LSE convention",
     "a row that sees no key gets an LSE of the other sign of infinity", forward},

    {cap_times_argument, "cap-times-argument", "softcap",
     "tanh is multiplied by its own argument instead of the cap", both},
    {cap_after_mask, "cap-after-mask", "softcap",
     "the softcap comes after the mask, so masked keys score minus the cap", both, Tiling::keys},
    {cap_not_differentiated, "cap-not-differentiated", "softcap",
     "dS lacks the derivative of the softcap", backward},
    {first_sequence_slopes, "first-sequence-slopes", "ALiBi",
     "every sequence gets the first one's ALiBi slopes", both},

    {splits_averaged, "splits-averaged", "split-K",
     "the splits' outputs are averaged instead of weighted", forward, Tiling::keys},
    {split_own_delta, "split-own-delta", "split-K",
     "delta is taken from each split's own output instead of the merged one", backward,
     Tiling::keys},
    {empty_splits_nan, "empty-splits-nan", "split-K",
     "where every split of a row is empty, the merge subtracts -inf from itself", forward},
    {leftover_splits_dropped, "leftover-splits-dropped", "split-K",
     "splits past the last multiple of 32 are left out of the merge", forward, Tiling::keys},

    {kv_head_modulo, "kv-head-modulo", "head mapping",
     "query head h reads KV head h mod kv_heads instead of h / group", both},
    {group_rounded_up, "group-rounded-up", "head mapping",
     "the group's size is rounded up to a power of two, so some heads read the wrong KV head",
     both},
    {group_not_summed, "group-not-summed", "head mapping",
     "the heads of a group overwrite each other's dK and dV instead of adding to them", backward},
    {read_as_bhsd, "read-as-bhsd", "strides", "(B, S, H, D) tensors are addressed as (B, H, S, D)",
     both},
    {read_as_bshd, "read-as-bshd", "strides", "(B, H, S, D) tensors are addressed as (B, S, H, D)",
     both},
    {do_read_as_bhsd, "do-read-as-bhsd", "strides",
     "dO alone is addressed as (B, H, S, D) instead of (B, S, H, D)", backward},
    {stale_row, "stale-row", "unwritten output", "the last row of O repeats the one before it",
     forward},
    {zero_fill_overruns, "zero-fill-overruns", "empty sequence",
     "the zeros for a sequence with no keys fill a whole tile, past that sequence's end", forward,
     Tiling::rows},
    {unseen_keys_unwritten, "unseen-keys-unwritten", "unwritten output",
     "dK and dV are not written for a tile of keys that no query sees", backward, Tiling::keys},

    {dk_misses_last_tile, "dk-misses-last-tile", "backward",
     "dK lacks the share of the last tile of queries", backward, Tiling::rows},
    {dq_unscaled, "dq-unscaled", "backward", "dQ is not multiplied by the scale", backward},
    {dk_unscaled, "dk-unscaled", "backward", "dK is not multiplied by the scale", backward},
    {dq_update_lost, "dq-update-lost", "race", "dQ lacks the share of the second tile of keys",
     backward, Tiling::keys},

    {narrow_o, "narrow-o", "kept in 16 bits", "O's accumulator is kept in 16 bits", forward,
     Tiling::order},
    {narrow_dq, "narrow-dq", "kept in 16 bits", "dQ's accumulator is kept in 16 bits", backward,
     Tiling::order},
    {narrow_sum, "narrow-sum", "kept in 16 bits", "the row sum is kept in 16 bits", forward,
     Tiling::order},
    {narrow_scores, "narrow-scores", "kept in 16 bits", "the scores are rounded to 16 bits", both},
    {narrow_terms, "narrow-terms", "kept in 16 bits",
     "each product of a channel of Q and one of K is rounded to 16 bits before the sum", both},
    {narrow_lse, "narrow-lse", "kept in 16 bits", "LSE is rounded to 16 bits", both},
    {narrow_delta, "narrow-delta", "kept in 16 bits",
     "delta = rowsum(dO * O) is rounded to 16 bits", backward},
    {p_as_other_type, "p-as-other-type", "types",
     "P is converted to one 16-bit type, and its bits are read as the other", forward,
     Tiling::order},
    {truncated_outputs, "truncated-outputs", "biased rounding",
     "the outputs are truncated instead of rounded", both, Tiling::order},
    {truncated_p, "truncated-p", "biased rounding", "P is truncated instead of rounded", both,
     Tiling::order},
    {truncated_ds, "truncated-ds", "biased rounding", "dS is truncated instead of rounded",
     backward},
});

constexpr bool is_in_order() {
  for (std::size_t n = 0; n < kFaults.size(); ++n) {
    if (static_cast<std::size_t>(kFaults.at(n).fault) != n + 1) return false;
  }
  return kFaults.back().fault == truncated_ds;
}
static_assert(is_in_order());

}  // namespace

std::span<const FaultInfo> all_faults() {
  static const std::vector<FaultInfo> kAll = [] {
    std::vector<FaultInfo> all(kFaults.begin(), kFaults.end());
    std::ranges::copy(feature_faults(), std::back_inserter(all));
    return all;
  }();
  return kAll;
}

const FaultInfo& info_of(Fault fault) {
  return all_faults()[static_cast<std::size_t>(fault) - 1];
}

bool can_affect(Fault fault, const Problem& problem, Index splits) {
  const FaultInfo& info = info_of(fault);
  if (needs_splits(fault) && splits <= 1 && !problem.is_merge()) return false;
  if (info.applies) return info.applies(problem);
  if (problem.is_merge()) {
    return (info.kind == "split-K" && info.pass == forward) || info.kind == "LSE convention" ||
           fault == narrow_lse || fault == truncated_outputs;
  }
  switch (fault) {
    case causal_one_more:
    case causal_one_fewer:
    case other_alignment:
    case causal_ignored: return problem.causal != Causal::none;
    case always_causal:
    case always_top_left: return problem.causal == Causal::none;
    case position_in_16_bits: return problem.keys > INT16_MAX;
    case group_rounded_up: return !std::has_single_bit(std::uint64_t(problem.group()));
    case v_in_first_window: return problem.window.right >= 0 && problem.causal == Causal::none;
    case p_as_other_type:
    case narrow_terms: return bytes_of(problem.dtype) == 2;
    case read_as_bhsd:
    case read_as_bshd:
    case do_read_as_bhsd: return problem.heads > 1;
    default: break;
  }
  const std::string_view kind = info.kind;
  if (kind == "window") return problem.window.limited();
  if (kind == "softcap") return problem.softcap > 0;
  if (kind == "ALiBi") return !problem.alibi_slopes.empty();
  if (kind == "head mapping") return problem.group() > 1;
  return kind != "empty sequence" || problem.packed();
}

}  // namespace attncheck
