// The values that cases are given. Changing a pattern changes the meaning of its ids: add a new
// one.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "cases/case.hpp"
#include "oracle/expectation.hpp"
#include "oracle/profile.hpp"

namespace attncheck {

/// How far from 0 a pattern's scores are.
enum class Scores : std::uint8_t {
  ordinary,
  large,  // scaling Q in 16 bits blurs the weights
  huge,   // the products overflow fp16, and it matters whether a mul is fused with the add after it
};

struct Draft;

struct Pattern {
  std::string_view name;
  std::string_view description;
  void (*shape)(Draft&);  // turns unit normal values into the pattern's
  Expectation expectation;
  Scores scores = Scores::ordinary;
  double q_size = 0;  // if all values are independent and normal with mean 0: Q's deviation
  Index level = 0;    // about where the scores lie
};

std::span<const Pattern> all_patterns();

/// Throws InputError if there is no pattern of that name.
const Pattern& pattern_named(std::string_view name);

/// Every input that the oracle needs but dropout's keep mask, each rounded to its type. There is no
/// dO if the problem has no backward pass.
Inputs make_inputs(const Case& c, std::uint64_t seed);

Expectation expectation_of(const Case& c, Profile profile);

/// Whether its scores overflow the accumulators that the profile admits.
bool is_beyond(const Case& c, Profile profile);

/// The pattern that stands in for the case's in FP8, whose three or four bits would erase most.
std::string_view pattern_for_fp8(const Case& c);

}  // namespace attncheck
