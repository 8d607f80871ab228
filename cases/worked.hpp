// Problems that are small enough to follow by hand, or to differentiate an element at a time.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "oracle/call_tensors.hpp"

namespace attncheck {

inline constexpr std::array kWorkedScores{1.0, 2.0, 4.0, 0.0};
inline constexpr std::array kWorkedValues{2.0, 5.0, 1.0, 9.0};

struct SmallProblem {
  std::string name;
  std::string description;
  Problem problem;
  Inputs inputs;
};

/// One channel, Q = 1, dO = 1 and a scale of 1. So K holds the scores, dK is dy/ds and dV is P.
/// The fourth is the worked example.
std::vector<SmallProblem> boundary_problems();

/// Random problems, with each feature in at least one.
std::vector<SmallProblem> gradcheck_problems(std::uint64_t seed);

}  // namespace attncheck
