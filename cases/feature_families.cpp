// The families that go beyond dense attention. Each needs a feature, and has cases in smoke.

#include "cases/families.hpp"

namespace attncheck {
namespace {

using enum Feature;
using enum Suite;
using Table = std::vector<Family>;

constexpr std::string_view kMasks = ". br tl";
constexpr std::string_view kSplits = ". split2 split5-det";
constexpr std::string_view kHeads = "h1 h2 h4x2 h6x1";
constexpr std::string_view kScores = ". cap5 alibi sinks scale0.05";

// Lengths of 0 and 1, on both sides of the edges of pages and tiles, and as long as the cache.
constexpr std::string_view kCaches =
    "q1-k64 q1-k300-used300,1,0,257,64 q1-k130-used15,16,17,129 q4-k200-used3,200,65 "
    "q70-k140-used140,70,0 q130-k260-used31,256";

// With a key for each query, and new rows that cross the edges of pages.
constexpr std::string_view kAppended =
    "q1-k130-used1,17,129,64 q3-k300-used3,258,66 q40-k100-used40,100,57";

// Prefill and decode in one batch.
constexpr std::string_view kMixedBatches =
    "q1,1,70,1,5-k200,17,70,1,133 q1,1-k0,1 q0,33,1-k9,300,64 q130,1,2-k130,257,0";

constexpr std::string_view kPages =
    "page1 page2 page5 page16 page32 page64 page80 page128 page192 page256";

Table caches() {
  return {
      {"used-lengths",
       smoke,
       {64},
       "normal",
       {"q1-k200-used200,1,0,65-h2 q40-k130-used130,3,64-br"},
       used_lengths},
      {"used-lengths",
       smoke,
       {64},
       "normal",
       {"q2-k200-used200,90-br-w20,x-evicted"},
       used_lengths},
      {"used-lengths",
       ci,
       {64, 128},
       "normal low-scores flat",
       {kCaches, kMasks, ". w40,9 w70,x-evicted", kSplits, kHeads, kScores,
        "bshd bhsd-hugepad strided"},
       used_lengths},
      {"used-lengths",
       ci,
       {64},
       "normal",
       {"q3,70,1-k9,130,64-used5,100,0 q1,1-k70,70-used70,3-h2", kMasks},
       used_lengths},
      {"paged",
       smoke,
       {64, 256},
       "normal",
       {"q1-k300-used300,17,0,64-h4x2 q1,1,33,0,2-k70,1,290,5,0-h2-br",
        "page1 page16 page80 page256"},
       paged},
      {"paged",
       smoke,
       {128},
       "normal",
       {"q3-k150-used150,100,40-br-page16-shared q1-k300-used300,170-br-w40,x-page32-evicted"},
       paged},
      {"paged",
       ci,
       {64, 128, 256},
       "normal low-scores needles",
       {kCaches, kPages, kMasks, ". w40,9 w70,x-evicted", kSplits, kHeads, kScores, ". shared",
        "bshd bhsd-hugepad strided"},
       paged},
      {"paged",
       ci,
       {64, 128, {192, 128}, 256},
       "normal rising",
       {kMixedBatches, "page1 page16 page48 page256", "br . br-w63,x-evicted", "h2 h8x2",
        ". shared sinks split3"},
       paged},
      {"paged",
       ci,
       {64},
       "normal",
       {"q1-k70-used70,33-h2-page16", "far31.k.batch far32.k.batch far32.v.batch"},
       paged},
      {"paged",
       full,
       {64, 128},
       "needles normal",
       {"q1-k20000-used20000,4097-h8x2 q16-k8191-br", "page1 page16 page256", ". split33"},
       paged},
      {"left-padding",
       smoke,
       {64},
       "normal",
       {"q1-k100-used100,7,40-leftpad q9-k70-used70,9,30-br-leftpad"},
       left_padding},
      {"left-padding",
       ci,
       {64, 128},
       "normal",
       {kCaches, "leftpad leftpad-slots", kMasks, ". w40,9", kSplits, kScores},
       left_padding},
      {"slots",
       smoke,
       {64},
       "normal",
       {"q1-k100-used100,7,40-slots q9-k70-b2-h2-br-slots"},
       cache_slots},
      {"slots",
       ci,
       {64, 128},
       "normal",
       {kCaches, "slots slots-strided slots-far32.k.batch", kMasks, kSplits, kHeads},
       cache_slots},
      {"append",
       smoke,
       {64},
       "normal",
       {"q1-k100-used100,1,65-h2-append q5-k70-used5,67-br-append-slots-leftpad "
        "q3-k70-used18,66-br-append-page16"},
       append},
      {"append",
       ci,
       {64, 128},
       "normal",
       {kAppended,
        "append append-slots append-leftpad append-page1 append-page16-shared append-page256",
        "br . br-w9,x-evicted", kSplits, kHeads, "bshd strided"},
       append},
  };
}

constexpr std::string_view kMaskShapes =
    "q1-k300-b3-h2 q70-k70-b2-h3 q200-k130-b2-h2 q65-k260-b2-h4x2";

constexpr std::string_view kHidden =
    "hide.random hide.padding hide.left hide.documents hide.prefix hide.tree hide.chunks "
    "hide.blocks16 hide.blocks64 hide.blocks128 hide.rows";

Table masks() {
  return {
      {"mask",
       smoke,
       {64},
       "normal",
       {"q33-k200-b3-h2-mask.bk-hide.left q150-k150-b2-h2-mask.bhqk-hide.blocks64 "
        "q70-k70-b2-h2-mask.qk-hide.documents q130-k40-b2-h3-mask.hqk-hide.rows"},
       boolean_mask},
      {"mask",
       ci,
       {64, 128},
       "normal low-scores",
       {kMaskShapes, kHidden, "mask.bhqk mask.bqk mask.hqk mask.qk mask.bk", ". br tl-w70,x",
        kSplits, ". cap5 sinks bias.hk"},
       boolean_mask},
      {"mask",
       ci,
       {64},
       "normal",
       {"q130-k70-b2-h2", "mask.bhq-hide.rows mask.q-hide.rows mask.k mask.hk"},
       boolean_mask},
      {"bias",
       smoke,
       {64},
       "normal",
       {"q33-k70-b2-h2-bias.bhqk q70-k130-b2-h3-br-bias.hqk q40-k200-b3-h2-bias.bk-hide.left "
        "q130-k130-b2-h2-bias.qk-hide.blocks64 q9-k70-b2-bias.bk-hide.lowest "
        "q9-k40-b2-bias.bqk-hide.rows"},
       bias},
      {"bias",
       ci,
       {64, 128},
       "normal low-scores",
       {kMaskShapes, kHidden, "bias.bhqk bias.bqk bias.hqk bias.bk", ". br tl-w70,x", kSplits,
        ". cap5 alibi sinks scale0.3"},
       bias},
      {"bias",
       ci,
       {64, 128},
       "normal flat",
       {"q33-k70-b2-h2 q70-k33-b2-h4x2-br q1-k130-used130,50-h2-page16",
        "bias. bias.k bias.q bias.qk bias.hk bias.bhk bias.bhq bias.bk-hide.lowest"},
       bias},
      {"dbias",
       smoke,
       {64},
       "normal",
       {"q33-k70-b2-h2-dbias-bias.bhqk q70-k70-b2-h2-br-dbias-bias.hqk "
        "q20-k70-b2-h2-dbias-bias.bk"},
       bias_gradient},
      {"dbias",
       ci,
       {64, 128},
       "normal sharp",
       {"q1-k130-b2-h2-dbias q70-k70-b2-h3-dbias q130-k67-b3-h4x2-dbias",
        "bias.bhqk bias.bqk bias.hqk bias.qk bias.bk bias.hk bias.bhq", kMasks,
        ". hide.blocks16 hide.rows", ". cap5 scale0.3 drop0.2 det w9,9"},
       bias_gradient},
      {"chunks", smoke, {64}, "normal", {"q150-k150-br-chunk64 q40-k130-chunk24"}, chunks},
      {"chunks",
       ci,
       {64, 128},
       "normal flat",
       {"q1-k300 q70-k200 q200-k70 q257-k257 q3,70-k130,70 q2-k200-used200,65-page16-evicted",
        "chunk1 chunk24 chunk64 chunk100 chunk128", kMasks, ". w20,9", kSplits},
       chunks},
  };
}

Table arithmetic() {
  return {
      {"value-size",
       smoke,
       {{192, 128}, {128, 96}, {64, 512}},
       "normal",
       {"q33-k70-h2-br"},
       value_size},
      {"value-size",
       ci,
       {},
       "normal low-scores",
       {"q1-k1 q1-k200-h4x2 q70-k70-b2 q130-k67-h2 q3,0,70-k5,9,66", kMasks, kSplits,
        "bshd bhsd strided"},
       value_size},
      {"latent", smoke, {{576, 512}}, "normal", {"q1-k70-h128x1-vink"}, value_size},
      {"latent",
       ci,
       {{576, 512}, {192, 128}},
       "normal low-scores",
       {"q1-k130-used130,1,64-h128x1-vink q2-k200-used200,65-h16x1-vink q33-k70-h4x1-vink", ". br",
        ". page1 page64", ". split3"},
       value_size},
      {"sinks",
       smoke,
       {64},
       "normal",
       {"q33-k70-b2-h4x2-sinks q70-k20-h2-br-sinks q2-k300-h3-split3-sinks"},
       sinks},
      {"sinks", smoke, {64}, "far-sinks", {"q9-k70-h3-sinks"}, sinks},
      {"sinks",
       ci,
       {64, 128},
       "normal sharp low-scores shifted far-sinks",
       {"q1-k1 q1-k700 q70-k70 q130-k67 q3,2,70-k5,0,130", "h3-sinks b2-h8x2-sinks", kMasks,
        ". w40,9 w0,0", ". split1 split2 split7-det", ". cap5 scale0.3"},
       sinks},
      {"dsinks",
       smoke,
       {64},
       "normal",
       {"q31-k70-b2-h4x2-sinks-dsinks q70-k20-h2-br-sinks-dsinks"},
       sink_gradient},
      {"dsinks",
       ci,
       {64, 128},
       "normal shifted far-sinks",
       {"q1-k40 q70-k70 q130-k67 q3,2,70+2-k5,0,130", "h3-sinks-dsinks b2-h4x2-sinks-dsinks",
        kMasks, ". w40,9", ". split3 det", ". cap5 drop0.2"},
       sink_gradient},
      {"dropout", smoke, {64}, "normal", {"q64-k64-b2-h3-drop0.5 q70-k130-h2-br-drop0.1"}, dropout},
      {"dropout",
       ci,
       {64, 128},
       "normal sharp",
       {"q1-k100-b3-h4 q70-k70-b2-h4x2 q130-k67-h2 q33-k200-b2 q40,40,3-k40,40,70-h2",
        "drop0.05 drop0.17 drop0.5 drop0.8", kMasks, ". w40,30", ". det split2",
        ". cap5 alibi bias.hqk"},
       dropout},
      // Enough scores to see a rate that is off by a hundredth, and rows that are 128 apart.
      {"dropout", ci, {128}, "normal", {"q256-k256-b2-h4-drop0.1"}, dropout},
      {"fp8",
       smoke,
       {64, 128},
       "exact normal",
       {"q33-k70-b2-h4x2 q2-k300-b2-h2-split3 q3,70-k130,70-h2-br"},
       descales},
      {"fp8",
       ci,
       {64, 128},
       "exact normal",
       {"q1-k300-used300,40,129-h4x2 q70-k70-b3-h3-br", ". page16 slots", kScores},
       descales},
  };
}

Table merging() {
  return {
      {"merge",
       smoke,
       {64, 128},
       "normal one-hot shifted low-scores",
       {"q1-k1 q70-k2-h2 q5-k3-b2-h3 q3-k33-h2 q2-k256-b2", "merge"},
       merge},
      {"empty-parts",
       smoke,
       {64},
       "normal",
       {"q9-k2-b2-h2 q9-k7-h2", "merge-hide.random merge-hide.rows merge-hide.left"},
       merge},
      {"merge", ci, {}, "normal sharp", {"q33-k2-b2-h3 q2-k9-h2", "merge"}, merge},
      {"merge",
       ci,
       {32, 64, 128, 256},
       "normal flat one-hot shifted low-scores very-low-scores very-high-scores rising falling "
       "needles large-v",
       {"q1-k1 q130-k2-b2-h4 q17-k3-h3 q5-k4-b3 q9-k8-h2 q3-k31-h2 q3-k32-b2 q4-k33-h2 q3-k65 "
        "q2-k128-h2 q2-k129 q2-k256-h2",
        "merge"},
       merge},
      {"empty-parts",
       ci,
       {64, 128},
       "normal low-scores one-hot",
       {"q2-k1-h2 q130-k2-b2-h2 q9-k5-h3 q5-k40-h2 q4-k256",
        "merge-hide.random merge-hide.rows merge-hide.left merge-hide.padding"},
       merge},
  };
}

}  // namespace

std::vector<Family> feature_families() {
  Table all;
  for (const auto part : {caches, masks, arithmetic, merging}) {
    std::ranges::move(part(), std::back_inserter(all));
  }
  return all;
}

}  // namespace attncheck
