// The values that cases are given. Changing a pattern changes the meaning of its ids: add a new
// one.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "cases/case.hpp"

namespace attncheck {

/// What is known beforehand about how much the checks can see.
struct Expectation {
  PerOutput<bool> may_be_blind;
  bool may_lack_bound = false;
};

struct Draft;

struct Pattern {
  std::string_view name;
  std::string_view description;
  void (*shape)(Draft&);  // turns unit normal values into the pattern's
  Expectation expectation;
  /// The scores are so large that it matters whether a mul is fused with the add after it.
  bool large_scores = false;
};

std::span<const Pattern> all_patterns();

/// Throws InputError.
const Pattern& pattern_named(std::string_view name);

/// Q, K, V and dO, rounded to the case's type.
Inputs make_inputs(const Case& c, std::uint64_t seed);

Expectation expectation_of(const Case& c);

}  // namespace attncheck
