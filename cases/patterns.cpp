#include "cases/patterns.hpp"

#include <cmath>

#include "cases/draft.hpp"
#include "cases/worked.hpp"
#include "support/errors.hpp"

namespace attncheck {

namespace {

void rescale(Tensor& tensor, double factor, double mean = 0) {
  for (double& x : tensor.values()) x = factor * x + mean;
}

/// How far along the keys one lies: from 0 at the first key to nearly 1 at the last.
double progress(const Draft& d, Index key) {
  return double(key) / double(d.problem.keys);
}

/// Adds offset(key) to every score of that key, through the first channel. `size` is about the
/// largest offset.
template <class ByKey>
void add_to_scores(Draft& d, double size, const ByKey& offset) {
  const double scale = d.problem.scale == 0 ? 1 : d.problem.scale;
  // Q and K share the size. The 1.25 keeps their product from being a power of two, which would
  // hide rounding.
  const double lever = 1.25 * std::exp2(std::floor(std::log2(size / std::abs(scale)) / 2));
  edit(d.q, [&](double x, const Position& at) { return at.column == 0 ? lever : x; });
  edit(d.k, [&](double x, const Position& at) {
    return at.column == 0 ? offset(at.row) / (scale * lever) : x;
  });
}

void shift_scores(Draft& d, double offset) {
  d.level = offset;
  add_to_scores(d, std::abs(offset), [offset](Index) { return offset; });
}

/// V between 1 and 2, rising with the key. Any weight on a later key takes O out of the visible
/// range.
void mark_keys(Draft& d) {
  edit(d.v, [&](double, const Position& at) {
    return 1 + progress(d, at.row) * double(1 + at.column % 4) / 4;
  });
}

bool is_fp16(const Draft& d) {
  return d.problem.narrow_type() == DType::fp16;
}

void normal(Draft& /*d*/) {}

void sharp(Draft& d) {
  rescale(d.q, 3);
}

void flat(Draft& d) {
  rescale(d.q, 0);
}

void one_hot(Draft& d) {
  rescale(d.q, 6);
  rescale(d.k, 6);
}

void shifted(Draft& d) {
  shift_scores(d, 200);
}

void tiny_sum(Draft& d) {
  shift_scores(d, -20);
  rescale(d.v, 1, 1);
  rescale(d.d_o, 1, 1);
}

void low_scores(Draft& d) {
  shift_scores(d, -200);
  rescale(d.v, 0.5, 1);
}

template <int Shift>
void extreme_scores(Draft& d) {
  shift_scores(d, Shift);
  mark_keys(d);
  rescale(d.d_o, 0x1p-8);  // P may be many times too large here, and dS must still fit fp16
}

void huge_scores(Draft& d) {
  const double size = is_fp16(d) ? 33'280 : 133'120;
  for (Tensor* tensor : {&d.q, &d.k}) rescale(*tensor, size / 64, size);
  mark_keys(d);
  rescale(d.d_o, 0x1p-14);  // dS times K must fit fp16
}

// The tied keys agree in the channels where Q is not zero, and differ in the others, so that dQ
// does not cancel.
void tied(Draft& d) {
  const auto is_top = [](Index key) { return key % 37 < 2; };
  const Index half = (d.problem.head_size + 1) / 2;
  edit(d.q, [&](double x, const Position& at) { return at.column < half ? x : 0; });
  edit(d.k,
       [&](double x, const Position& at) { return at.column < half && is_top(at.row) ? 0 : x; });
  add_to_scores(d, 10, [&](Index key) { return is_top(key) ? 10.0 : 0.0; });
  edit(d.v, [](double x, const Position&) { return -std::abs(x); });
}

template <int Rise>
void ramp(Draft& d) {
  add_to_scores(d, std::abs(Rise), [&](Index key) { return Rise * progress(d, key); });
}

void sink(Draft& d) {
  add_to_scores(d, 8, [](Index key) { return key == 0 ? 8.0 : 0.0; });
}

void needles(Draft& d) {
  const Index spacing = std::max<Index>(d.problem.keys / 7, 1);
  add_to_scores(d, 16,
                [&](Index key) { return (d.problem.keys - 1 - key) % spacing == 0 ? 16.0 : 0.0; });
}

void outliers(Draft& d) {
  const auto amplify = [](double factor) {
    return [factor](double x, const Position& at) { return at.column % 29 == 3 ? factor * x : x; };
  };
  edit(d.q, amplify(2));
  edit(d.k, amplify(12));
  edit(d.v, amplify(50));
}

void mean_v(Draft& d) {
  rescale(d.v, 1, 8);
}

// A float32 sum of up to 2^14 keys of the wider types must still be finite.
void large_v(Draft& d) {
  // Dropout scales the kept weights up, and O must still fit its type.
  const double size = (is_fp16(d) ? 40'000 : 0x1p112) * (1 - d.problem.dropout);
  edit(d.v, [&](double x, const Position&) { return size * (1 + std::tanh(x) / 2); });
  rescale(d.d_o, is_fp16(d) ? 0x1p-8 : 0x1p-100);
}

// Subnormal in fp16. The wider types stay above the range that fast-math flushes.
void tiny_v(Draft& d) {
  rescale(d.v, is_fp16(d) ? 0x1p-16 : 0x1p-110);
  rescale(d.d_o, is_fp16(d) ? 0x1p8 : 0x1p100);
}

void worked(Draft& d) {
  const auto first_channel = [](const auto& values, double divisor) {
    return [&values, divisor](double, const Position& at) {
      return at.column == 0 ? values.at(at.row % values.size()) / divisor : 0;
    };
  };
  constexpr std::array kOne{1.0};
  edit(d.q, first_channel(kOne, 1));
  edit(d.k, first_channel(kWorkedScores, d.problem.scale == 0 ? 1 : d.problem.scale));
  edit(d.v, first_channel(kWorkedValues, 1));
  edit(d.d_o, first_channel(kOne, 1));
}

void far_sinks(Draft& d) {
  d.far_sinks = true;
}

// dS is a small difference of large terms when one key has nearly all the weight, or when V
// has a mean.
constexpr Expectation kWeakDs{.may_be_blind = {{Operand::dq, true}, {Operand::dk, true}}};
constexpr Expectation kWeakP{
    .may_be_blind = {{Operand::dq, true}, {Operand::dk, true}, {Operand::dv, true}}};
constexpr Expectation kNoBound{.may_be_blind = kWeakP.may_be_blind, .may_lack_bound = true};

// With fewer rows than this, LSE can be near 0 by chance.
constexpr Index kFewRows = 4;
// With fewer free entries than this, so can all of dS.
constexpr Index kFewPairs = 32;
// dK grows as the root of the number of queries, and the bound on delta's share in it as the
// number.
constexpr Index kManyQueriesPerKey = 256;
// A score's error grows with its channels. With more than these, it may leave no bound for scores
// of 60,000, or for normal values in FP8's narrow sums.
constexpr Index kMostChannels = 256;

constexpr std::array kPatterns = std::to_array<Pattern>({
    {"normal", "independent unit normal values", normal, {}, Scores::ordinary, 1},
    {"sharp", "Q times 3", sharp, {}, Scores::ordinary, 3},
    {"flat", "Q = 0, so that every score is tied", flat},
    {"one-hot", "Q and K times 6: one key takes nearly all of a row", one_hot, kWeakDs,
     Scores::large},
    {"shifted", "scores near 200, whose exponentials overflow", shifted, {}, Scores::large, 0, 200},
    {"tiny-sum", "scores near -20: a tiny denominator; V and dO have mean 1", tiny_sum, kWeakDs,
     Scores::ordinary, 0, -20},
    {"low-scores", "scores near -200, whose exponentials underflow; V near 1", low_scores, kWeakDs,
     Scores::large, 0, -200},
    {"very-low-scores", "scores near -60,000, below the usual finite masks",
     extreme_scores<-60'000>, kWeakP, Scores::huge, 0, -60'000},
    {"very-high-scores", "scores near 60,000", extreme_scores<60'000>, kWeakP, Scores::huge, 0,
     60'000},
    {"huge-scores", "scores near 1e10 or more; no bound exists, so only structure is checked",
     huge_scores, kNoBound, Scores::huge, 0, 10'000'000'000},
    {"tied", "several keys share the maximum, the rest are 10 lower; V of one sign", tied},
    {"rising", "scores rise by 40 along the keys", ramp<40>, kWeakDs},
    {"falling", "scores fall by 40 along the keys", ramp<-40>, kWeakDs},
    {"sink", "the first key scores 8 more than the rest", sink},
    {"needles", "about eight keys, the last among them, score 16 more than the rest", needles,
     kWeakDs},
    {"outliers", "a few channels of Q, K and V are up to 50 times the rest", outliers},
    {"mean-v", "V has mean 8", mean_v, kWeakDs},
    {"large-v", "V near the top of the type's range", large_v, kWeakDs},
    {"tiny-v", "V near the bottom of the type's range", tiny_v},
    {"worked", "the scores and values of the worked example", worked},
    {"far-sinks", "unit normal, but with sinks 100 above and 100 below the scores of some heads",
     far_sinks},
    {"exact", "each row has a few weights, all powers of two, which FP8 holds exactly", exact,
     kWeakDs},
    {"exact-low", "the same, with scores near -44", exact_low, kWeakDs, Scores::ordinary, 0, -44},
});

// Scores that spread less than this give nearly equal weights, which all round the same way. So do
// scores that a softcap of less than kLeastCap deviations flattens.
constexpr double kLeastSpread = 0.25;
constexpr double kLeastCap = 3;
// Beyond this, rows are nearly one-hot.
constexpr double kMostSpread = 3.5;

bool has_independent_roundings(const Problem& p, const Pattern& pattern) {
  const double spread = pattern.q_size * std::abs(p.scale) / default_scale(p.head_size);
  // FP8 has so few values that a descale rounds many of them alike.
  return !p.quantised() && kLeastSpread <= spread && spread <= kMostSpread &&
         (p.softcap == 0 || p.softcap >= kLeastCap * spread);
}

}  // namespace

std::span<const Pattern> all_patterns() {
  return kPatterns;
}

const Pattern& pattern_named(std::string_view name) {
  const auto* found = std::ranges::find(kPatterns, name, &Pattern::name);
  if (found == kPatterns.end()) {
    throw InputError("there is no value pattern '{}'; `attncheck list --patterns` names them",
                     name);
  }
  return *found;
}

Expectation expectation_of(const Case& c, Profile profile) {
  const Problem& p = c.problem;
  const Pattern& pattern = pattern_named(c.pattern);
  const bool is_drawn = c.family == "paths" || c.family == "search";
  const bool may_be_all_zero = is_drawn || p.dropout > 0;
  // FP8's products blur large scores as a scaled Q does, and beyond strict its P may underflow
  // whole.
  const bool blurs = pattern.scores != Scores::ordinary
                         ? profile != Profile::strict || p.quantised()
                         : profile != Profile::strict && is_fp8(p.dtype);
  if (blurs) {
    Expectation blurred{.may_lack_bound = true, .may_be_all_zero = may_be_all_zero};
    for (const Operand output : kOutputs) blurred.may_be_blind[output] = true;
    return blurred;
  }
  Expectation expectation = pattern.expectation;
  expectation.may_be_all_zero = may_be_all_zero;
  expectation.independent_roundings = has_independent_roundings(p, pattern);
  expectation.needs_models = p.quantised();
  expectation.may_lack_bound |= is_fp8(p.dtype) && pattern.q_size > 0;
  expectation.may_lack_bound |= pattern.scores == Scores::huge && p.head_size > kMostChannels;
  // Each is a sum of terms of either sign, which may cancel.
  expectation.may_be_blind[Operand::dbias] = expectation.may_be_blind[Operand::dsinks] = true;
  // Nobody has chosen a drawn case so that each of its tensors can be seen.
  if (is_drawn) {
    for (const Operand output : kOutputs) expectation.may_be_blind[output] = true;
    expectation.may_lack_bound = true;
    return expectation;
  }
  Index pairs = 0;  // that dS has, in one head
  Index rows = 0;   // that see a key
  any_query(p, [&](Index b, Index i) {
    const Range seen = p.visible_keys({.batch = b, .row = i});
    rows += Index(!seen.empty());
    pairs += std::max<Index>(seen.size() - 1, 0);
    return pairs >= kFewPairs && rows >= kFewRows;
  });
  expectation.may_be_blind[Operand::lse] = rows < kFewRows;
  expectation.may_be_blind[Operand::dq] |= pairs < kFewPairs;
  expectation.may_be_blind[Operand::dk] |=
      pairs < kFewPairs || p.queries > kManyQueriesPerKey * p.keys;
  return expectation;
}

bool is_beyond(const Case& c, Profile profile) {
  return admits_fp16_scores(profile) && c.problem.narrow_type() == DType::fp16 &&
         (pattern_named(c.pattern).scores == Scores::huge || c.problem.descales);
}

std::string_view pattern_for_fp8(const Case& c) {
  const Pattern& pattern = pattern_named(c.pattern);
  const bool keeps_bound = !is_fp8(c.problem.dtype) || c.problem.head_size <= kMostChannels;
  if ((pattern.q_size > 0 && keeps_bound) || pattern.shape == flat || pattern.shape == exact_low) {
    return pattern.name;
  }
  return pattern.shape == low_scores || pattern.shape == tiny_sum ? "exact-low" : "exact";
}

}  // namespace attncheck
