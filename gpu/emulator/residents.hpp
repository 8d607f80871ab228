// Clusters that wait for each other through global memory, as the users of a semaphore do.
#pragma once

#include "gpu/emulator/cluster.hpp"
#include "gpu/emulator/turns.hpp"

namespace ptxemu {

/// Ends a launch in which the cluster of this turn waits. The others start in the order of their
/// numbers, as a GPU starts them, and as many as it holds may wait at once. Throws Fault if they
/// would wait for ever.
void run_the_rest_together(const ClusterSetting& setting, Cluster& waiting, const Turns& turns,
                           u64 turn);

}  // namespace ptxemu
