#include "gate/tools/audit/peer_inputs.hpp"

#include <fmt/format.h>

#include "cases/patterns.hpp"
#include "cases/random.hpp"

namespace attncheck {
namespace {

// The lengths are flash-attention's. Every peer gets every feature, whether or not its own kernels
// have it.
constexpr std::array kShapes{
    "d64/q113-k203",          "d128/q128-k217-br",       "d32/q108-k256-b2-h2",
    "d64/q256-k512-br",       "d64/q512-k256-br",        "d64/q256-k256-tl",
    "d64/q1024-k1023",        "d64/q1-k239-br-split3",   "d64/q3-k799-split7",
    "d64/q799-k3-br-split2",  "d128/q127-k513-split4",   "d64/q113-k211-w40,9",
    "d64/q128-k217-br-w70,x", "d64/q113-k203-br-cap50",  "d64/q113-k211-b2-h2-alibi",
    "d64/q113-k203-h6x2-br",  "d64/q108,113-k256,203-br"};

// One or two for each feature, as the peers' own tests combine them.
constexpr std::array kFeatureShapes{"d64/q1-k339-used339,100-h6x2-br-page16",
                                    "d256/q3-k256-used200,256-br-page16",
                                    "d64/q16-k800-used700,200-page256",
                                    "d64/q3-k339-used100,339-br-leftpad",
                                    "d64/q3-k339-used100,339-br-slots-append",
                                    "d64/q108,113-k256,203-used200,100-br",
                                    "d64/q113-k203-b2-h2-mask.bqk",
                                    "d64/q113-k203-b2-h2-dbias-bias.hqk",
                                    "d64/q113-k203-br-chunk64",
                                    "d192x128/q113-k203-br",
                                    "d64x512/q113-k203",
                                    "d64/q113-k203-b2-h4x2-br-split2-sinks-dsinks",
                                    "d64/q128-k217-b2-h2-drop0.17",
                                    "d64/q32-k2-h4-merge",
                                    "d64/q3-k55-h4-merge-hide.padding"};

constexpr std::string_view kFp8Shape = "d128/q113-k203-b2-h4x2-descale";

double draw(Random& random, Values values) {
  switch (values) {
    case Values::normal: return random.normal();
    case Values::triple_normal: return 3 * random.normal();
    case Values::half_normal: return random.normal() / 2;
    case Values::unit_interval: return 1 - random.uniform();
    case Values::plus_minus_one: return 2 * random.uniform() - 1;
    case Values::sparse_integers: break;
  }
  return random.below(5) == 0 ? double(random.below(5) - 2) : 0;
}

/// Takes every 16th row's scores to about -200, with numbers that every type holds exactly.
void lower_some_rows(const Problem& p, Random& random, Inputs& inputs) {
  std::vector<double> signs(p.head_size);
  for (double& sign : signs) sign = random.below(2) == 0 ? 1 : -1;
  const double size = std::exp2(std::ceil(std::log2(100 / (p.scale * double(p.head_size)))));
  for_each_position(p.key_shape(),
                    [&](const Position& at) { inputs[Operand::k][at] += 2 * signs[at.column]; });
  for_each_position(p.query_shape(), [&](const Position& at) {
    if (at.row % 16 == 0) inputs[Operand::q][at] = -size * signs[at.column];
  });
}

}  // namespace

std::string_view description_of(Values values) {
  constexpr std::array kDescriptions{
      "unit normal",
      "3 times unit normal",
      "half of unit normal, with a scale of 1/2",
      "uniform from 0 to 1",
      "uniform from -1 to 1",
      "sparse integers from -2 to 2; without a mask, some rows score about -200"};
  return kDescriptions.at(static_cast<std::size_t>(values));
}

std::vector<Case> peer_cases(DType type, Values values) {
  std::vector<Case> cases;
  const auto add = [&](std::string_view types, std::string_view shape) {
    Case& c = cases.emplace_back(parse_case(fmt::format("peer/{}/{}/normal", types, shape)));
    if (values == Values::half_normal && !c.problem.is_merge()) c.problem.scale = 0.5;
  };
  for (const char* shape : kShapes) add(name_of(type), shape);
  for (const char* shape : kFeatureShapes) add(name_of(type), shape);
  if (values != Values::normal) return cases;  // the peers that test FP8 all draw normal values
  add(fmt::format("{}+e4m3", name_of(type)), kFp8Shape);
  if (type == DType::bf16) add("e4m3", kFp8Shape);
  return cases;
}

Inputs peer_inputs(const Case& c, Values values, std::uint64_t seed) {
  const Problem& p = c.problem;
  Random random(seed, c.id());
  const auto tensor = [&](const Shape& shape, Values kind) {
    Tensor t(shape);
    for (double& x : t.values()) x = round_to(p.dtype, draw(random, kind));
    return t;
  };
  const bool scaled_normal = values == Values::triple_normal || values == Values::half_normal;
  Inputs inputs = make_inputs(c, seed);  // for the other operands
  if (p.quantised() || p.is_merge()) return inputs;
  for (const Operand input : kChannelInputs) {
    if (!inputs[input]) continue;
    inputs[input] = tensor(shape_of(p, input),
                           input == Operand::d_o && scaled_normal ? Values::normal : values);
  }
  if (values == Values::sparse_integers && p.causal == Causal::none && !p.window.limited()) {
    lower_some_rows(p, random, inputs);
  }
  return inputs;
}

}  // namespace attncheck
