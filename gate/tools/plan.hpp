// Works out how a shape would fill a device.
#pragma once

#include "gpu/emulator/architecture.hpp"
#include "results/plan.hpp"

namespace attncheck {

DeviceLimits limits_of(const ptxemu::Architecture& architecture);

/// Fills in the tiles and the advice on split-K, from the problem and the limits.
void plan_tiles(Plan& plan);

/// How many of a launch's blocks run at once, by the rules of CUDA's occupancy calculator.
/// Registers that are not known set no limit.
LaunchPlan plan_launch(const KernelLaunch& launch, const DeviceLimits& limits);

}  // namespace attncheck
