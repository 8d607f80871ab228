// The patterns by which a case's mask or bias hides keys.
#pragma once

#include <functional>
#include <span>

#include "cases/case.hpp"
#include "cases/random.hpp"

namespace attncheck {

/// Whether a query sees a key. It is asked about each pair once, a row at a time.
using Sees = std::function<bool(Index query, Index key)>;

struct MaskPattern {
  std::string_view name;
  std::string_view description;
  /// Draws the pattern for one head of one sequence.
  Sees (*draw)(Index queries, Index keys, Random& random);
  bool is_finite = false;  // a bias hides with its type's lowest finite value, and not with -inf
};

std::span<const MaskPattern> all_mask_patterns();

/// Throws InputError if there is no pattern of that name.
const MaskPattern& mask_pattern_named(std::string_view name);

/// Gives the inputs the setup's mask, or else hides keys in the bias that they have.
void hide_keys(const Setup& setup, Random& random, Inputs& inputs);

}  // namespace attncheck
