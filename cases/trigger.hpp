// The trigger of a failure is what a case needs in order to fail like it. It is found by trying
// neighbours: cases that differ from the failing one in a single factor.
#pragma once

#include "cases/conditions.hpp"
#include "cases/factors.hpp"

namespace attncheck {

struct Neighbour {
  Case c;
  Conditions met;
  double cost;
};

struct Trigger {
  Conditions shared;  // by all the failures that were seen
  std::vector<Neighbour> passes;

  /// A few of the shared conditions, which rule out those passes as well as all of them do.
  [[nodiscard]] Conditions conditions() const;

  /// A few of the passes that meet all of conditions() but this one.
  [[nodiscard]] std::vector<Case> witnesses_of(std::size_t condition) const;

  /// Makes it the trigger of the other's failures too.
  void join(const Trigger& other);
};

/// Says whether a case fails as the first one did, or nothing if it cannot tell.
using Fails = std::function<std::optional<bool>(const Case&)>;

/// Every case that is tried fits the subject, and at most `budget` are tried.
Trigger find_trigger(const Case& failure, const Capabilities& subject, int budget,
                     const Fails& fails);

/// The failure at other lengths that meet the trigger: `count` cases, as unlike as may be.
std::vector<Case> inside_trigger(const Case& failure, const Conditions& trigger,
                                 const Capabilities& subject, std::size_t count);

}  // namespace attncheck
