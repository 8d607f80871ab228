#pragma once

#include <doctest/doctest.h>

#include <cmath>
#include <string>

#include "cases/patterns.hpp"
#include "cases/random.hpp"
#include "support/errors.hpp"

namespace attncheck::test {

struct Sample {
  Problem problem;
  Inputs inputs;
};

/// From the part of a case id after the family: "fp16/d8/q3-k5/normal".
inline Sample sample(const std::string& id, std::uint64_t seed = 0) {
  const Case c = parse_case("test/" + id);
  return {c.problem, make_inputs(c, seed)};
}

/// A small problem with a random choice of every feature.
inline Sample random_sample(std::uint64_t seed, const std::string& dtype = "fp32") {
  Random random(seed, "sample");
  const auto pick = [&](std::initializer_list<const char*> choices) {
    return std::string(std::data(choices)[random.below(std::ssize(choices))]);
  };
  std::string id = dtype + pick({"/d1/", "/d5/", "/d8/"});
  id += pick({"q1-k1", "q7-k12", "q13-k4", "q9-k9-b2", "q3,0,6,2-k5,2,0,7", "q4,5+2-k6,1+1"});
  for (const auto& choices :
       {pick({"", "-h2", "-h4x2"}), pick({"", "-br", "-tl"}), pick({"", "-w2,1", "-w0,x", "-wx,3"}),
        pick({"", "-cap2"}), pick({"", "-alibi"}), pick({"", "-scalem0.4"})}) {
    id += choices;
  }
  return sample(id + pick({"/normal", "/sharp", "/tied", "/flat"}), seed);
}

/// The same, with a random choice of the features that go beyond dense attention too.
inline Sample random_feature_sample(std::uint64_t seed, const std::string& dtype = "fp32") {
  Random random(seed, "feature sample");
  const auto pick = [&](std::initializer_list<const char*> choices) {
    return std::string(std::data(choices)[random.below(std::ssize(choices))]);
  };
  std::string id = dtype + pick({"/d1/", "/d5x8/", "/d8x3/"});
  id += pick({"q1-k1", "q7-k12", "q13-k4-b2", "q3-k9-used9,0,4", "q3,0,6+1-k5,2,7-used4,2,0"});
  const bool packed = id.find('+', dtype.size()) != std::string::npos;
  const bool is_fp8 = dtype.find('e') != std::string::npos;
  const bool trains = !is_fp8 && dtype.find('+') == std::string::npos;
  for (const auto& choices :
       {pick({"", "-h2", "-h4x2"}), pick({"", "-br", "-tl"}), pick({"", "-w2,1", "-chunk3"}),
        pick({"", "-cap2"}), pick({"", "-alibi"}), pick({"", trains ? "-sinks-dsinks" : "-sinks"}),
        pick({"", trains ? "-drop0.3" : ""}) + pick({"", is_fp8 ? "-descale" : ""}),
        packed ? "" : pick({"", "-mask.bk", "-mask.hqk-hide.rows"}),
        packed || !trains ? ""
                          : pick({"", "-dbias-bias.bhqk", "-dbias-bias.k", "-dbias-bias.hq"})}) {
    id += choices;
  }
  Sample s = sample(id + pick({"/normal", "/sharp", "/far-sinks", "/exact"}), seed);
  Tensor& keep = s.inputs[Operand::keep] = Tensor(shape_of(s.problem, Operand::keep));
  for (double& kept : keep.values()) kept = double(random.uniform() > s.problem.dropout);
  return s;
}

/// Infinite if either has a NaN, or if they disagree on an infinity or in shape.
inline double distance(const Tensor& a, const Tensor& b) {
  if (a.shape() != b.shape()) return HUGE_VAL;
  double largest = 0;
  for_each_position(a.shape(), [&](const Position& at) {
    const double gap = a[at] == b[at] ? 0 : std::abs(a[at] - b[at]);
    largest = std::isnan(gap) ? HUGE_VAL : std::max(largest, gap);
  });
  return largest;
}

/// The message of the InputError that an action throws, or nothing.
template <class Action>
std::string refusal(const Action& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return {};
}

inline bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace attncheck::test
