// The faults that the model can be given. The audit tries to catch each, and the diagnosis tries
// each as an explanation.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "cases/conditions.hpp"

namespace attncheck {

enum class Fault : std::uint8_t {
  none,
  // Tails
  last_key_dropped,
  tail_scored_zero,
  tail_unmasked_backward,
  tail_rows_skipped,
  nan_past_the_end,
  padding_overflows_dv,
  // Masks
  causal_one_more,
  causal_one_fewer,
  leak_at_tile_edge,
  other_alignment,
  causal_ignored,
  always_causal,
  always_top_left,
  window_one_more,
  window_one_fewer,
  window_right_one_more,
  window_right_one_fewer,
  window_clamped,
  v_in_first_window,
  mask_minus_1e4,
  mask_minus_5e4,
  position_in_16_bits,
  // Softmax
  empty_row_nan,
  inf_minus_inf,
  max_starts_at_zero,
  max_starts_finite,
  finite_max_and_mask,
  no_max,
  one_rescale_skipped,
  no_rescale,
  fused_scale,
  epsilon_in_sum,
  wrong_scale,
  short_log2e,
  lse_base,
  empty_lse,
  // Softcap and ALiBi
  cap_times_argument,
  cap_after_mask,
  cap_not_differentiated,
  first_sequence_slopes,
  // Splits
  splits_averaged,
  split_own_delta,
  empty_splits_nan,
  leftover_splits_dropped,
  // Addressing
  kv_head_modulo,
  group_rounded_up,
  group_not_summed,
  read_as_bhsd,
  read_as_bshd,
  do_read_as_bhsd,
  stale_row,
  zero_fill_overruns,
  unseen_keys_unwritten,
  // The backward pass
  dk_misses_last_tile,
  dq_unscaled,
  dk_unscaled,
  dq_update_lost,
  // Precision
  narrow_o,
  narrow_dq,
  narrow_sum,
  narrow_scores,
  narrow_terms,
  narrow_lse,
  narrow_delta,
  p_as_other_type,
  truncated_outputs,
  truncated_p,
  truncated_ds,
  // Caches
  stale_v_page,
  v_page_lags,
  last_v_page_stale,
  pages_consecutive,
  first_table_row,
  tiles_per_page_floored,
  evicted_v_read,
  used_length_ignored,
  diagonal_from_capacity,
  starts_from_lengths,
  left_padding_ignored,
  slots_ignored,
  appended_unseen,
  append_not_written,
  append_misplaced,
  empty_sequence_stale,
  // Masks and biases
  mask_first_sequence,
  mask_first_head,
  broadcast_ignored,
  last_mask_row,
  mask_dropped,
  mask_by_tile,
  bias_scaled,
  bias_in_base_2,
  bias_before_cap,
  dbias_not_summed,
  dbias_scaled,
  chunk_from_row,
  // Dv unlike D
  dv_channels_from_d,
  o_channels_from_d,
  v_stride_from_d,
  // Sinks
  sink_dropped,
  sink_in_each_split,
  sink_scaled,
  sink_in_base_2,
  sink_of_kv_head,
  sink_not_in_lse,
  sink_outside_max,
  dsinks_not_summed,
  // FP8
  v_descale_dropped,
  k_descale_dropped,
  q_descale_dropped,
  first_descale,
  p_saturates,
  // Dropout
  dropout_unscaled,
  dropout_in_sum,
  backward_keeps_all,
  backward_other_mask,
  dropped_p_in_ds,
  dropout_rate,
  dropout_same_heads,
  dropout_same_sequences,
  dropout_same_rows,
  dropout_same_keys,
  // Merging
  merge_no_max,
  merge_in_base_2,
  parts_lse_transposed,
};

/// The passes that a fault can be in.
enum class Passes : std::uint8_t { forward, backward, both };

/// What the output of a faulty kernel depends on, beyond the problem.
enum class Tiling : std::uint8_t {
  none,
  rows,   // the rows of a tile
  keys,   // the keys of a tile, and which tiles are skipped
  order,  // the keys of a tile, and the order of the tiles
  all,
};

struct FaultInfo {
  Fault fault;
  std::string_view name;
  std::string_view kind;
  std::string_view description;  // reads after "likely cause: "
  Passes pass;
  Tiling tiling = Tiling::none;
  /// Whether a problem has the feature that the fault lies in. Null for a fault of dense attention.
  bool (*applies)(const Problem&) = nullptr;
};

/// Every fault, in the order of the enumeration, without `none`.
std::span<const FaultInfo> all_faults();

const FaultInfo& info_of(Fault fault);

/// The rows of the table that follow those of dense attention.
std::span<const FaultInfo> feature_faults();

/// The conditions to which the fault was confined where it was reported. Most have none.
Conditions reported_trigger(Fault fault);

/// Whether it shows only where the keys are split, or in a merge.
bool needs_splits(Fault fault);

/// Whether it leaves values that nobody could predict; see Model::marks_unknown.
bool leaves_unknown(Fault fault);

/// Whether it spoils the keep mask or the cache, and no tensor that the oracle gives.
bool is_beyond_outputs(Fault fault);

/// False if the fault lies in a feature that the problem does not use.
bool can_affect(Fault fault, const Problem& problem, Index splits);

}  // namespace attncheck
