// The inputs that other test suites use.
#pragma once

#include "cases/case.hpp"

namespace attncheck {

enum class Values : std::uint8_t {
  normal,
  triple_normal,
  half_normal,  // with a scale of 1/2
  unit_interval,
  plus_minus_one,
  sparse_integers,
};

std::string_view description_of(Values values);

/// Shapes of the sizes that the peers test, with every feature that the model has a fault for.
std::vector<Case> peer_cases(DType type, Values values);

Inputs peer_inputs(const Case& c, Values values, std::uint64_t seed);

}  // namespace attncheck
