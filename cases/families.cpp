#include "cases/families.hpp"

namespace attncheck {
namespace {

using Table = std::vector<Family>;

// What most families are crossed with.
constexpr std::string_view kMasks = ". br tl";
constexpr std::string_view kWindows = ". w40,9 w70,x";
constexpr std::string_view kSplits = ". split2 split5-det";

// Common tiles have 16, 32, 64 or 128 rows.
constexpr std::string_view kTileEdges =
    "q1-k1 q15-k17 q16-k16 q17-k15 q31-k33 q32-k32 q33-k31 q63-k65 q64-k64 q65-k63 q127-k129 "
    "q128-k128 q129-k127 q255-k257 q257-k255";

constexpr std::string_view kOddShapes = "q1-k1 q3-k200 q70-k70 q130-k67 q97-k193";

constexpr std::string_view kPackedShapes =
    "q1,1-k0,1 q0,1-k1,1 q3,0,70,9-k5,9,130,0 q64,64-k64,64 q129,1,65-k129,1,65 "
    "q1,1,1,1-k200,1,64,129 q130,5-k3,140 q0,0,17,0-k0,0,33,0 q70+0-k131+0";

Table smoke() {
  constexpr Suite kSuite = Suite::smoke;
  return {
      {"basic", kSuite, {64, 128}, "normal", {"q128-k128-b2-h2 q200-k200", kMasks, "bshd bhsd"}},
      {"tail", kSuite, {64, 128}, "normal low-scores", {kTileEdges}},
      {"tail", kSuite, {64, 128}, "low-scores tiny-sum", {"q1-k3 q1-k129"}},
      {"causal",
       kSuite,
       {64, 128},
       "normal flat",
       {"q1-k2 q65-k65 q129-k129 q40-k200 q200-k40 q128-k129", "br tl"}},
      {"empty-rows",
       kSuite,
       {64, 128},
       "normal",
       {"q2-k1-br q70-k3-br q300-k20-br"},
       Feature::unequal_lengths},
      {"values",
       kSuite,
       {64, 128},
       "tied tiny-sum shifted rising falling one-hot very-low-scores very-high-scores",
       {"q70-k193 q130-k130-br"}},
      {"huge", kSuite, {64}, "huge-scores", {"q70-k70-br"}},
      {"scale",
       kSuite,
       {64},
       "normal",
       {"q33-k70-scale0.3 q40-k40-br-scale0.05"},
       Feature::any_scale},
      {"heads",
       kSuite,
       {64, 128},
       "normal",
       {"q33-k70-b2-h6x2 q65-k65-h4x1-br"},
       Feature::grouped_heads},
      {"window", kSuite, {64}, "normal", {"q150-k150-w40,9 q70-k200-br-w64,x"}, Feature::window},
      {"window", kSuite, {64}, "normal", {"q33-k70-w5,x q70-k70-wx,3"}, Feature::window},
      {"softcap", kSuite, {64}, "sharp", {"q70-k130-br-cap5"}, Feature::softcap},
      {"alibi", kSuite, {64}, "normal", {"q70-k130-b2-h4-alibi"}, Feature::alibi},
      {"varlen", kSuite, {64}, "normal", {"q3,0,70,9-k5,9,130,0-h2-br"}, Feature::varlen},
      {"split", kSuite, {64}, "normal", {"q5-k300-split3-det"}, Feature::splits},
      {"strides", kSuite, {64}, "normal", {"q33-k70-b2-h2-strided"}, Feature::strides},
      {"strides",
       kSuite,
       {64},
       "normal",
       {"q20-k20-b2-h2-br-strided q17-k33-b2-h3-expanded"},
       Feature::strides},
      {"races", kSuite, {64}, "normal", {"q70-k200-h2-det q70-k70-br-det"}, Feature::deterministic},
  };
}

/// The families that test which keys a query sees.
Table masking() {
  constexpr Suite kSuite = Suite::ci;
  return {
      {"tail",
       kSuite,
       {16, 64, 96, 128, 256},
       "normal low-scores tiny-sum",
       {kTileEdges, kMasks, kWindows, kSplits}},
      {"tail",
       kSuite,
       {16, 64, 128},
       "low-scores tiny-sum very-low-scores",
       {"q1-k1 q1-k3 q1-k129 q129-k129 q192-k192 q129-k1", kMasks, kSplits}},
      {"causal",
       kSuite,
       {32, 64, 128, 192},
       "normal flat rising falling",
       {"q1-k2 q2-k1 q64-k64 q64-k65 q65-k64 q128-k129 q129-k128 q1-k257 q17-k300 q300-k17 "
        "q130-k259 q259-k130 q260-k260",
        kMasks, kWindows, kSplits}},
      {"empty-rows",
       kSuite,
       {64, 128},
       "normal low-scores shifted",
       {"q2-k1 q70-k3 q129-k1 q200-k70 q300-k20", "br br-w5,x w3,2 tl-w0,x",
        ". split1 split2 split7-det", ". cap5 h2-alibi"},
       Feature::unequal_lengths},
      {"masked-tiles",
       kSuite,
       {64, 128},
       "normal low-scores very-low-scores",
       {"q1-k1025 q640-k640 q130-k520", "w0,0 br-w3,x w130,0 w0,70", kSplits},
       Feature::window},
      {"window",
       kSuite,
       {64, 128},
       "normal flat rising",
       {"q1-k3 q4-k1 q5-k2 q70-k70 q130-k200 q200-k130 q257-k257",
        "w0,0 w1,0 w0,1 w0,x w0,100 wx,2 w63,0 w64,64 w65,x w128,1 w2147483647,2147483647", kMasks,
        kSplits},
       Feature::window},
      {"sentinel",
       kSuite,
       {64, 128, 256},
       "very-low-scores low-scores",
       {kOddShapes, kMasks, kWindows, kSplits}},
      {"varlen",
       kSuite,
       {32, 64, 128},
       "normal low-scores flat",
       {kPackedShapes, kMasks, kWindows, kSplits, ". h4x2 h2-alibi cap5", "bshd bhsd strided"},
       Feature::varlen},
      {"unwritten",
       kSuite,
       {64, 128},
       "normal",
       {"q1+1-k1+1 q5,70+130-k9,64+3 q64,3+1-k0,130+200 q9,0+4-k4,140+0", kMasks, kWindows, kSplits,
        ". h4x2", ". hugepad"},
       Feature::varlen},
  };
}

/// The families that test how scores are formed, and how large they and the values get.
Table arithmetic() {
  constexpr Suite kSuite = Suite::ci;
  return {
      {"values",
       kSuite,
       {32, 64, 128, 256},
       "sharp flat one-hot shifted tiny-sum rising falling sink needles outliers mean-v",
       {kOddShapes, kMasks, kWindows, kSplits}},
      {"large-logits",
       kSuite,
       {64, 128},
       "very-high-scores shifted",
       {kOddShapes, kMasks, kWindows, kSplits}},
      {"huge", kSuite, {64}, "huge-scores", {"q1-k1 q3-k200-split2 q130-k67-br q70-k70-w40,9"}},
      {"accumulate",
       kSuite,
       {64, 128},
       "large-v tiny-v mean-v",
       {"q1-k2 q3-k200 q70-k70 q16-k1100 q600-k40", kMasks, kWindows, kSplits}},
      {"accumulate", kSuite, {32}, "normal", {"q64-k4096 q4096-k64"}, Feature::unequal_lengths},
      {"ties",
       kSuite,
       {64, 128},
       "tied flat",
       {"q64-k3 q70-k70 q200-k130 q16-k600", kMasks, kWindows, kSplits}},
      {"scale",
       kSuite,
       {40, 64, 128},
       "normal low-scores",
       {"q3-k200 q70-k70 q130-k67", "scale0 scale0.01 scale0.3 scalem0.125", kMasks, kSplits,
        ". cap5"},
       Feature::any_scale},
      {"softcap",
       kSuite,
       {64, 128, 256},
       "normal sharp flat rising one-hot",
       {"q1-k2 q3-k200 q70-k70 q130-k67", "cap1 cap5 cap15 cap50", kMasks, kWindows, kSplits,
        ". h2-alibi"},
       Feature::softcap},
      {"alibi",
       kSuite,
       {64, 128},
       "normal flat low-scores",
       {"q1-k300-alibi q70-k70-alibi q130-k67-alibi q97-k193-alibi", "h8 b2-h3 b3-h4x2", kMasks,
        kWindows, kSplits},
       Feature::alibi},
      {"lse",
       kSuite,
       {64, 128},
       "flat shifted",
       {"q1-k2 q2-k1 q70-k130", ". b2-h3 h4x1-alibi", kMasks, kWindows, kSplits},
       Feature::lse},
      {"split",
       kSuite,
       {64, 128, 256},
       "normal rising falling needles low-scores",
       {"q1-k1 q2-k5 q1-k700 q70-k260 q130-k130",
        "split1 split2 split3 split4 split7 split33 split128", kMasks, kWindows},
       Feature::splits},
      {"split",
       kSuite,
       {64},
       "needles rising",
       {"q1-k8192", ". split33 split100"},
       Feature::splits},
      {"split", kSuite, {64}, "rising", {"q2-k2112-split33"}, Feature::splits},
      {"worked", kSuite, {8, 64}, "worked", {"q1-k4-scale1", "split1 split2 split3 split4"}},
  };
}

/// The families that test where things lie in memory, and who owns them.
Table addressing() {
  constexpr Suite kSuite = Suite::ci;
  return {
      {"basic",
       kSuite,
       {32, 48, 64, 80, 96, 128, 160, 192, 224, 256},
       "normal sharp",
       {"q16-k16 q50-k90 q90-k50 q64-k192 q192-k64 q100-k100 q128-k128 q160-k200 q200-k160 q7-k400",
        kMasks, kWindows, kSplits, ". b2 h2x1"}},
      {"mixed",
       kSuite,
       {24, 64, 104, 128},
       "normal sharp sink outliers",
       {"q1-k300 q40-k40 q65-k129 q129-k65 q17,60-k90,3 q5,0,66+2-k70,8,66+1", kMasks,
        ". w0,0 w17,3 w64,x wx,64", ". cap2 cap30", ". alibi", "h1 h2 h3x1 h4x2",
        ". scale0.05 scalem0.1", ". split1 split3 det split4-det", "bshd bhsd strided expanded",
        ". hugepad"}},
      {"head-size",
       kSuite,
       {},
       "normal",
       {"q33-k70-h2-br q70-k33-h2-split2 q17-k17-b2-strided q9,20-k40,3-tl-det"}},
      {"heads",
       kSuite,
       {64, 128},
       "normal flat",
       {"q1-k16 q65-k65 q17-k130", "h2x1 h6x2 h6x3 h8x2 h5x1 h3", ". b2", kMasks, kWindows,
        kSplits},
       Feature::grouped_heads},
      {"strides",
       kSuite,
       {24, 64, 128},
       "normal low-scores",
       {"q2-k2 q1-k16 q65-k65 q33-k130", "b2-h2 b3-h4x2 h3", "bhsd strided expanded", kMasks,
        kWindows, kSplits}},
      {"padding",
       kSuite,
       {8, 72, 128, 200},
       "normal low-scores",
       {"q1-k1 q5-k129 q67-k30", "b2-h2-strided b2-h2-bhsd bshd", ". hugepad", kMasks, kWindows,
        kSplits}},
      {"offsets",
       kSuite,
       {64},
       "normal",
       {"far31.q.batch far32.q.head far32.q.row far32.k.batch far31.k.head far31.k.row far32.k.row "
        "far31.v.batch far32.v.head far32.v.row far32.o.batch far31.o.head far31.o.row far32.o.row "
        "far31.do.batch far32.do.head far32.do.row far32.dq.batch far31.dq.head far32.dq.row "
        "far31.dk.batch far32.dk.head far32.dk.row far32.dv.batch far31.dv.head far32.dv.row",
        "q5-k70-b2-h2 q130-k130-b2-h4x2-br-w70,x-split2"},
       Feature::strides},
      {"offsets",
       kSuite,
       {64},
       "needles",
       {"q2-k32832 q2-k65600-br-w63,x"},
       Feature::unequal_lengths},
      {"races",
       kSuite,
       {64, 128, 256},
       "normal",
       {"q128-k128-b6-h4 q3-k512-h8x1 q200-k520 q260-k260-h2", ". det", kMasks, kWindows}},
  };
}

Table full() {
  constexpr Suite kSuite = Suite::full;
  return {
      // The length pairs of flash-attention's own tests.
      {"peer-lengths",
       kSuite,
       {32, 40, 64, 80, 96, 128, 160, 192, 224, 256},
       "normal",
       {"q113-k203 q128-k217 q113-k211 q108-k256 q256-k512 q512-k256 q1024-k1024 q1023-k1024 "
        "q1024-k1023 q2048-k2048",
        ". br", ". w300,100", ". det"}},
      {"peer-lengths",
       kSuite,
       {32, 64, 128, 256},
       "normal sharp",
       {"q1-k239 q239-k1 q3-k799 q799-k3 q127-k512 q512-k127 q127-k513 q513-k127", "br tl",
        kWindows, ". h6x2 h2-alibi cap50"}},
      {"long-keys",
       kSuite,
       {64, 128},
       "needles",
       {"q1-k16384 q16-k20000 q16-k100000 q130-k8191", ". br", ". split1 split33"},
       Feature::unequal_lengths},
      {"long-queries",
       kSuite,
       {64, 128},
       "normal sharp",
       {"q8191-k130 q20000-k16", kMasks, ". det"},
       Feature::unequal_lengths},
  };
}

}  // namespace

std::string_view name_of(Suite suite) {
  constexpr std::array kNames{"smoke", "ci", "full"};
  return kNames.at(static_cast<std::size_t>(suite));
}

std::span<const Family> all_families() {
  static const Table kAll = [] {
    Table all;
    for (const auto part : {smoke, masking, arithmetic, addressing, full, feature_families}) {
      std::ranges::move(part(), std::back_inserter(all));
    }
    return all;
  }();
  return kAll;
}

}  // namespace attncheck
