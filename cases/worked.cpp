#include "cases/worked.hpp"

#include <span>

#include "cases/patterns.hpp"
#include "cases/random.hpp"

namespace attncheck {
namespace {

SmallProblem from_scores(std::string name, std::string description, std::span<const double> scores,
                         std::span<const double> values, Index queries = 1,
                         Causal causal = Causal::none) {
  const Problem problem{
      .queries = queries, .keys = std::ssize(scores), .dtype = DType::fp32, .causal = causal};
  Inputs inputs;
  for (const Operand input : kChannelInputs) inputs[input] = Tensor(shape_of(problem, input), 1);
  std::ranges::copy(scores, inputs[Operand::k].values().begin());
  std::ranges::copy(values, inputs[Operand::v].values().begin());
  return {std::move(name), std::move(description), problem, std::move(inputs)};
}

SmallProblem from_case(std::string_view name, std::string_view shape, std::string_view pattern,
                       std::uint64_t seed, HeadSize size = 3) {
  Case c;
  c.problem.dtype = DType::fp32;
  c.pattern = pattern;
  set_head_size(c.problem, size);
  apply_tokens(c, shape);
  Inputs inputs = make_inputs(c, seed);
  Random random(seed, "keep");
  inputs[Operand::keep] = Tensor(shape_of(c.problem, Operand::keep));
  for (double& kept : inputs[Operand::keep].values()) {
    kept = double(random.uniform() > c.problem.dropout);
  }
  return {std::string(name), std::string(shape), c.problem, std::move(inputs)};
}

}  // namespace

std::vector<SmallProblem> boundary_problems() {
  using Four = std::array<double, 4>;
  return {
      from_scores("single-key", "One key takes all the weight, and its score has no gradient",
                  std::array{3.0}, std::array{7.0}),
      from_scores("tied-maxima", "Two keys in different blocks share the maximum",
                  Four{4, 1, 4, -6}, kWorkedValues),
      from_scores("masked-rows",
                  "Bottom-right causal with more queries than keys: two rows see nothing",
                  std::array{1.0, 2.0}, std::array{2.0, 5.0}, 4, Causal::bottom_right),
      from_scores("split-keys",
                  "Blocks of keys keep a maximum, a sum and an output, and are merged",
                  kWorkedScores, kWorkedValues),
      from_scores("tiny-denominator", "Scores whose exponentials all underflow in float32",
                  Four{-119, -118, -116, -120}, kWorkedValues),
  };
}

std::vector<SmallProblem> gradcheck_problems(std::uint64_t seed) {
  return {
      from_case("plain", "q3-k5", "normal", seed),
      from_case("batch", "q2-k2-b2-h2", "normal", seed),
      from_case("causal", "q3-k5-br", "normal", seed),
      from_case("top-left", "q3-k5-tl", "normal", seed),
      from_case("masked-rows", "q5-k3-br", "normal", seed),
      from_case("tied-maxima", "q3-k4", "tied", seed),
      from_case("all-tied", "q2-k4", "flat", seed),
      from_case("grouped-heads", "q2-k3-h4x2", "normal", seed),
      from_case("window", "q5-k4-w1,1", "normal", seed),
      from_case("softcap", "q3-k4-br-cap1.5", "sharp", seed),
      from_case("alibi", "q2-k3-b2-h2-alibi", "normal", seed),
      from_case("varlen", "q2,0,1,2+1-k3,1,0,1+1-br", "normal", seed),
      from_case("everything", "q2,2-k3,1-h2x1-w1,0-scalem0.7-cap2-alibi", "normal", seed),
      from_case("value-size", "q3-k4", "normal", seed, {3, 5}),
      from_case("mask-and-bias", "q3-k4-h2-dbias-mask.qk-bias.hqk-hide.rows", "normal", seed),
      from_case("shared-bias", "q3-k4-b2-h2-cap2-dbias-bias.bk-hide.left", "normal", seed),
      from_case("used-lengths", "q2-k4-used3,0,4-br", "normal", seed),
      from_case("chunks", "q4-k5-chunk2", "normal", seed),
      from_case("sinks", "q4-k3-b2-h2x1-br-sinks-dsinks", "normal", seed),
      from_case("dropout", "q3-k4-h2-drop0.4-dbias-sinks-dsinks-bias.qk", "normal", seed),
  };
}

}  // namespace attncheck
