#include "gate/tools/plan.hpp"

#include <fmt/format.h>

namespace attncheck {
namespace {

// The usual forward tile, and the shortest split that is worth its query tile and its merge.
constexpr Index kUsualTile = 128;
constexpr Index kLeastKeysPerSplit = 256;
// With more of the device busy than this, a merge costs about what the rest would gain.
constexpr double kBusyEnough = 0.8;

SplitAdvice advise_split(const Plan& plan) {
  const Problem& p = plan.problem;
  const Index blocks = plan.blocks_by_head() * ceil_div(p.queries, kUsualTile);
  const Index multiprocessors = plan.limits.multiprocessors;
  const std::string filling =
      fmt::format("tiles of {} rows give {} block{} for {} multiprocessors", kUsualTile, blocks,
                  blocks == 1 ? "" : "s", multiprocessors);
  if (double(blocks) >= kBusyEnough * double(multiprocessors)) return {false, filling};
  const Index splits = std::min(ceil_div(multiprocessors, blocks), p.keys / kLeastKeysPerSplit);
  if (splits < 2) {
    return {false, fmt::format("{}, but {} keys are too few to split", filling, p.keys)};
  }
  return {true, fmt::format("{}, and the keys are enough for {} splits", filling, splits)};
}

}  // namespace

DeviceLimits limits_of(const ptxemu::Architecture& a) {
  return {a.multiprocessors,
          a.threads_per_multiprocessor,
          a.blocks_per_multiprocessor,
          ptxemu::kRegistersPerMultiprocessor,
          Index(a.shared_kib_per_multiprocessor << 10),
          ptxemu::kReservedSharedBytes};
}

void plan_tiles(Plan& plan) {
  const Index queries = plan.problem.queries;
  for (const Index tile : {64, 128, 256}) {
    const Index blocks = plan.blocks_by_head() * ceil_div(queries, tile);
    plan.tiles.push_back({tile, blocks, double(blocks) / plan.limits.multiprocessors,
                          1 - double(queries) / double(round_up(queries, tile))});
  }
  plan.split = advise_split(plan);
}

LaunchPlan plan_launch(const KernelLaunch& launch, const DeviceLimits& limits) {
  const Index warps = ceil_div(launch.threads, ptxemu::kLanes);
  const Index shared =
      round_up(std::max<Index>(launch.shared_bytes + limits.reserved_shared_bytes, 1),
               Index{ptxemu::kSharedUnit});
  using Limit = std::pair<Index, std::string_view>;
  const auto [resident, resource] = std::ranges::min(
      {Limit{limits.threads / ptxemu::kLanes / warps, "threads"}, Limit{limits.blocks, "blocks"},
       Limit{limits.shared_bytes / shared, "shared memory"},
       Limit{ptxemu::warps_that_fit(launch.registers, limits.registers) / warps, "registers"}},
      {}, &Limit::first);
  return {.launch = launch,
          .resident = resident,
          .limited_by = resource,
          .occupancy = double(resident * warps * ptxemu::kLanes) / limits.threads,
          .waves = double(launch.blocks) /
                   double(std::max<Index>(resident, 1) * limits.multiprocessors)};
}

}  // namespace attncheck
