// An autotuner chooses among configurations, such as tile sizes, and each is a kernel of its own.
#pragma once

#include "cases/capabilities.hpp"

namespace attncheck {

/// Cases whose lengths end inside a tile of any usual size, without a mask and with one. A subject
/// with a backward pass gets that too, as in every case.
std::vector<Case> cases_for_configuration(Index configuration, const Capabilities& subject);

/// Gives the subject's configurations to a suite's cases in turn, and adds the cases above for
/// each.
void spread_configurations(const Capabilities& subject, std::vector<Case>& suite);

}  // namespace attncheck
