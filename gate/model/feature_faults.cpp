// The faults of caches, masks, sinks, FP8, dropout and merging. docs/audit.md names the public
// reports that they come from.

#include <array>

#include "gate/model/faults.hpp"

namespace attncheck {
namespace {

using enum Fault;
using enum Passes;

constexpr auto kPaged = [](const Problem& p) -> bool { return p.cache.page > 0; };
constexpr auto kEvicts = [](const Problem& p) -> bool { return p.cache.evicted; };
constexpr auto kHasLengths = [](const Problem& p) -> bool { return !p.seqused_k.empty(); };
constexpr auto kHasGaps = [](const Problem& p) -> bool {
  return p.packed() && !p.seqused_k.empty();
};
constexpr auto kPads = [](const Problem& p) -> bool { return p.cache.left_padding; };
constexpr auto kHasSlots = [](const Problem& p) -> bool { return p.cache.slots; };
constexpr auto kAppends = [](const Problem& p) -> bool { return p.cache.append; };
constexpr auto kHasEmptySequence = [](const Problem& p) -> bool {
  return (p.packed() || !p.seqused_k.empty()) &&
         any_query(p, [&](Index b, Index i) { return p.sequence_of(b, i).keys.empty(); });
};
constexpr auto kMasks = [](const Problem& p) -> bool {
  return (p.mask || p.bias) && !p.is_merge();
};
constexpr auto kHides = [](const Problem& p) -> bool {
  return kMasks(p) || p.window.limited() || p.causal == Causal::bottom_right;
};
constexpr auto kHasBias = [](const Problem& p) -> bool { return p.bias && !p.is_merge(); };
constexpr auto kCapsBias = [](const Problem& p) -> bool { return p.bias && p.softcap > 0; };
constexpr auto kHasDbias = [](const Problem& p) -> bool { return p.bias_gradient; };
constexpr auto kHasChunks = [](const Problem& p) -> bool { return p.chunk > 0; };
constexpr auto kHasOwnDv = [](const Problem& p) -> bool { return p.head_size != p.value_size; };
constexpr auto kHasSinks = [](const Problem& p) -> bool { return p.sinks; };
constexpr auto kHasDsinks = [](const Problem& p) -> bool { return p.sink_gradient; };
constexpr auto kHasDescales = [](const Problem& p) -> bool { return p.descales; };
constexpr auto kIsE4M3 = [](const Problem& p) -> bool { return p.dtype == DType::e4m3; };
constexpr auto kDrops = [](const Problem& p) -> bool { return p.dropout > 0; };
constexpr auto kMerges = [](const Problem& p) -> bool { return p.is_merge(); };

constexpr std::array kFaults = std::to_array<FaultInfo>({
    {stale_v_page, "stale-v-page", "pages",
     "V's page is left from the previous step: the second half of each tile reads the first half's "
     "pages",
     forward, Tiling::keys, kPaged},
    {v_page_lags, "v-page-lags", "pages",
     "V's page is left from the previous step: each page after the first has the V of the one "
     "before it",
     forward, Tiling::none, kPaged},
    {last_v_page_stale, "last-v-page-stale", "pages",
     "V's page is left from the previous step: the last page has the V of the one before it",
     forward, Tiling::none, kPaged},
    {pages_consecutive, "pages-consecutive", "pages",
     "a sequence's pages are taken to follow its first one, whatever the table says", forward,
     Tiling::none, kPaged},
    {first_table_row, "first-table-row", "pages",
     "every sequence reads the first one's row of the block table", forward, Tiling::none, kPaged},
    {tiles_per_page_floored, "tiles-per-page-floored", "pages",
     "the count of tiles in a page is rounded down, so a page's last rows are skipped", forward,
     Tiling::keys, kPaged},
    {evicted_v_read, "evicted-v-read", "eviction",
     "rows of V before the window are read, and a weight of 0 times NaN is NaN", forward,
     Tiling::keys, kEvicts},
    {used_length_ignored, "used-length-ignored", "used lengths",
     "every row of the cache is attended to, whatever the sequence's length", forward, Tiling::none,
     kHasLengths},
    {diagonal_from_capacity, "diagonal-from-capacity", "used lengths",
     "the diagonal is aligned to the end of the cache instead of the sequence's length", both,
     Tiling::none, kHasLengths},
    {starts_from_lengths, "starts-from-lengths", "used lengths",
     "a packed sequence's start is summed from the used lengths instead of read from cu_seqlens",
     forward, Tiling::none, kHasGaps},
    {left_padding_ignored, "left-padding-ignored", "used lengths",
     "the keys are read from the start of the cache instead of after the left padding", forward,
     Tiling::none, kPads},
    {slots_ignored, "slots-ignored", "used lengths",
     "sequence b reads batch entry b of the cache instead of its slot", forward, Tiling::none,
     kHasSlots},
    {appended_unseen, "appended-unseen", "appending",
     "the new keys are appended, but not attended to", forward, Tiling::none, kAppends},
    {append_not_written, "append-not-written", "appending",
     "the new rows are not written to the cache", forward, Tiling::none, kAppends},
    {append_misplaced, "append-misplaced", "appending",
     "the new rows are written to the wrong place in the cache", forward, Tiling::none, kAppends},
    {empty_sequence_stale, "empty-sequence-stale", "empty sequence",
     "a sequence with queries and no keys is skipped, so its outputs keep stale values", forward,
     Tiling::none, kHasEmptySequence},

    {mask_first_sequence, "mask-first-sequence", "mask tensor",
     "every sequence gets the first one's mask or bias", both, Tiling::none, kMasks},
    {mask_first_head, "mask-first-head", "mask tensor",
     "every head gets the first one's mask or bias", both, Tiling::none, kMasks},
    {broadcast_ignored, "broadcast-ignored", "mask tensor",
     "a broadcast mask or bias is addressed as if it were whole, and hides nothing past its end",
     both, Tiling::none, kMasks},
    {last_mask_row, "last-mask-row", "mask tensor",
     "the last query takes the first one's row of the mask or bias", both, Tiling::none, kHides},
    {mask_dropped, "mask-dropped", "mask tensor", "the mask or bias is not applied", both,
     Tiling::none, kMasks},
    {mask_by_tile, "mask-by-tile", "mask tensor",
     "the mask only decides which tiles are skipped, and is not applied inside the others", both,
     Tiling::keys, kMasks},
    {bias_scaled, "bias-scaled", "bias", "the bias is added before the scale instead of after it",
     both, Tiling::none, kHasBias},
    {bias_in_base_2, "bias-in-base-2", "bias",
     "the bias is added to base-2 scores without its factor of log2(e)", both, Tiling::none,
     kHasBias},
    {bias_before_cap, "bias-before-cap", "bias",
     "the bias is added before the softcap instead of after it", both, Tiling::none, kCapsBias},
    {dbias_not_summed, "dbias-not-summed", "bias",
     "dBias is overwritten along the broadcast axes instead of summed", backward, Tiling::none,
     kHasDbias},
    {dbias_scaled, "dbias-scaled", "bias", "dBias is multiplied by the scale", backward,
     Tiling::none, kHasDbias},
    {chunk_from_row, "chunk-from-row", "chunks",
     "a query's chunk is found from its row instead of its diagonal", both, Tiling::none,
     kHasChunks},

    {dv_channels_from_d, "dv-channels-from-d", "head sizes",
     "dV is stored in the chunks of channels that suit D, which do not fit Dv", backward,
     Tiling::none, kHasOwnDv},
    {o_channels_from_d, "o-channels-from-d", "head sizes",
     "only the first D of O's Dv channels are written", forward, Tiling::none, kHasOwnDv},
    {v_stride_from_d, "v-stride-from-d", "head sizes",
     "the rows of V are taken to be D apart instead of Dv", both, Tiling::none, kHasOwnDv},

    {sink_dropped, "sink-dropped", "sinks", "the sinks are left out", both, Tiling::none,
     kHasSinks},
    {sink_in_each_split, "sink-in-each-split", "sinks", "the sink is counted once in every split",
     forward, Tiling::keys, kHasSinks},
    {sink_scaled, "sink-scaled", "sinks", "the sinks are multiplied by the scale", both,
     Tiling::none, kHasSinks},
    {sink_in_base_2, "sink-in-base-2", "sinks",
     "the sinks join base-2 scores without their factor of log2(e)", both, Tiling::none, kHasSinks},
    {sink_of_kv_head, "sink-of-kv-head", "sinks",
     "the sinks are indexed by the KV head instead of the query head", both, Tiling::none,
     kHasSinks},
    {sink_not_in_lse, "sink-not-in-lse", "sinks", "LSE leaves out the sink", forward, Tiling::none,
     kHasSinks},
    {sink_outside_max, "sink-outside-max", "sinks",
     "the sink has no part in the row's maximum, so its exponential can overflow", forward,
     Tiling::none, kHasSinks},
    {dsinks_not_summed, "dsinks-not-summed", "sinks",
     "the sequences overwrite each other's dSinks instead of adding to them", backward,
     Tiling::none, kHasDsinks},

    {v_descale_dropped, "v-descale-dropped", "descales", "V's descale is not applied", forward,
     Tiling::none, kHasDescales},
    {k_descale_dropped, "k-descale-dropped", "descales", "K's descale is not applied", forward,
     Tiling::none, kHasDescales},
    {q_descale_dropped, "q-descale-dropped", "descales", "Q's descale is not applied", forward,
     Tiling::none, kHasDescales},
    {first_descale, "first-descale", "descales",
     "every sequence and head gets the first one's descales", forward, Tiling::none, kHasDescales},
    {p_saturates, "p-saturates", "FP8",
     "P is scaled by 2^8 while the maximum lags, so it saturates in E4M3", forward, Tiling::order,
     kIsE4M3},

    {dropout_unscaled, "dropout-unscaled", "dropout", "the kept weights are not divided by 1 - p",
     both, Tiling::none, kDrops},
    {dropout_in_sum, "dropout-in-sum", "dropout",
     "the row sum is taken after dropout instead of before it", forward, Tiling::none, kDrops},
    {backward_keeps_all, "backward-keeps-all", "dropout", "the backward pass drops nothing",
     backward, Tiling::none, kDrops},
    {backward_other_mask, "backward-other-mask", "dropout",
     "the backward pass takes every head's keep mask to be the first head's", backward,
     Tiling::none, kDrops},
    {dropped_p_in_ds, "dropped-p-in-ds", "dropout",
     "dS is formed from the dropped P, and dP is not dropped", backward, Tiling::none, kDrops},
    {dropout_rate, "dropout-rate", "keep mask",
     "weights are dropped at another rate than was asked for", forward, Tiling::none, kDrops},
    {dropout_same_heads, "dropout-same-heads", "keep mask",
     "the heads do not draw their keep masks independently", forward, Tiling::none, kDrops},
    {dropout_same_sequences, "dropout-same-sequences", "keep mask",
     "the sequences do not draw their keep masks independently", forward, Tiling::none, kDrops},
    {dropout_same_rows, "dropout-same-rows", "keep mask",
     "the rows do not draw their keep masks independently", forward, Tiling::none, kDrops},
    {dropout_same_keys, "dropout-same-keys", "keep mask",
     "the keys of a row are not dropped independently", forward, Tiling::none, kDrops},

    {merge_no_max, "merge-no-max", "split-K",
     "the merge does not subtract the largest LSE before exp", forward},
    {merge_in_base_2, "merge-in-base-2", "split-K", "the merge takes exp2 of an LSE in base e",
     forward},
    {parts_lse_transposed, "parts-lse-transposed", "merging",
     "the parts' LSE is addressed as (B, Sq, H) instead of (B, H, Sq)", forward, Tiling::none,
     kMerges},
});

static_assert(std::ranges::all_of(kFaults,
                                  [](const FaultInfo& row) {
                                    return int(row.fault) ==
                                           int(truncated_ds) + 1 + (&row - kFaults.data());
                                  }),
              "the table must be in the order of the enumeration");

}  // namespace

std::span<const FaultInfo> feature_faults() {
  return kFaults;
}

Conditions reported_trigger(Fault fault) {
  static const std::map<Fault, Conditions> kTriggers{
      {stale_v_page, conditions_named({"head size 256", "pages of under 64 rows"})},
      {dv_channels_from_d, conditions_named({"head size 128", "Dv unlike D"})},
      {group_rounded_up, conditions_named({"Sk a multiple of 256", "a group of 3"})},
      {padding_overflows_dv, conditions_named({"one query", "Sk a multiple of 64"})},
      {last_mask_row, conditions_named({"Sq one more than a multiple of 64", "a boolean mask",
                                        "K and V with a head stride of 0"})}};
  const auto found = kTriggers.find(fault);
  return found == kTriggers.end() ? Conditions{} : found->second;
}

bool needs_splits(Fault fault) {
  return info_of(fault).kind == "split-K" || fault == sink_in_each_split;
}

bool leaves_unknown(Fault fault) {
  return fault == empty_sequence_stale || fault == dv_channels_from_d || fault == o_channels_from_d;
}

bool is_beyond_outputs(Fault fault) {
  return info_of(fault).kind == "keep mask" || fault == append_not_written ||
         fault == append_misplaced;
}

}  // namespace attncheck
