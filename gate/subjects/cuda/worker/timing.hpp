// Times a pass with the GPU's events.
#pragma once

#include <functional>

#include "gate/subjects/cuda/worker/launch_log.hpp"
#include "results/measurement.hpp"

namespace attncheck::worker {

/// The launches of a log, with what the runtime knows of each kernel.
std::vector<KernelLaunch> describe(const LaunchLog& log);

/// `log` and the measured launches are of an earlier call of `pass`. Each launch is timed too, in
/// runs of their own, since events between kernels slow the whole. A slow pass gets fewer repeats.
void time_pass(const std::function<void()>& pass, const LaunchLog& log, int repeats,
               PassMeasurement& measured);

}  // namespace attncheck::worker
