// The ways in which one case can differ from another. As in the design of experiments, a factor is
// something that can be varied, such as the mask, and a level is one of its values.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "cases/capabilities.hpp"

namespace attncheck {

/// Changes a case. That of a merge is given with the sizes that its kernel sees.
using Edit = std::function<void(Case&)>;

struct Level {
  Edit set;
  Index weight = 1;  // how often it is drawn, beside the others; 0 for never
};

using Factor = std::vector<Level>;

struct Factors {
  std::vector<Factor> others;  // the features first, and the sizes last
  Factor queries;
  Factor keys;
};

Factors factors_of(const Capabilities& subject);

/// The case after the edit, fitted to the subject again. Gives nothing if it contradicts itself.
std::optional<Case> edited(Case c, const Edit& edit, const Capabilities& subject);

/// About how many milliseconds of one processor the bundled kernel's case takes in the emulator.
double cost_of(const Setup& setup, const Capabilities& subject);

}  // namespace attncheck
