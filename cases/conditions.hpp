// The conditions on which kernels choose a code path, such as "one query" or "Sk a multiple of 64".
// Suites cross them, a trigger is told in them, and the audit confines faults to them.
#pragma once

#include <bitset>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cases/case.hpp"

namespace attncheck {

/// How hard the `paths` family tries to combine a condition with each two others.
enum class Crossing : std::uint8_t { none, fine, main };

struct Condition {
  std::string name;        // reads after "fails only with"
  std::string_view about;  // conditions on one quantity have the same text here
  Crossing crossing = Crossing::none;
  bool is_shape = false;  // as opposed to a feature, a type or a pattern

  /// As opposed to the values that it is given.
  [[nodiscard]] bool is_of_call() const { return about != "the scores"; }
};

/// Those on the shape come first.
std::span<const Condition> all_conditions();

/// A set of conditions, by their places in all_conditions().
using Conditions = std::bitset<384>;

/// Those that a case meets. Sq and Sk are the lengths of its longest sequences.
Conditions conditions_of(const Case& c);

/// Throws InputError for a name that no condition has.
Conditions conditions_named(const std::vector<std::string>& names);

std::vector<std::string> names_of(const Conditions& conditions);

std::vector<std::size_t> members_of(const Conditions& conditions);

inline bool includes(const Conditions& all, const Conditions& some) {
  return (all & some) == some;
}

}  // namespace attncheck
