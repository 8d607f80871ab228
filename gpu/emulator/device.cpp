#include "gpu/emulator/device.hpp"

#include "gpu/emulator/errors.hpp"

namespace ptxemu {
namespace {

using Limit = Refused::Limit;

bool fits(Dim3 size, Dim3 most) {
  return size.count() > 0 && size.x <= most.x && size.y <= most.y && size.z <= most.z;
}

std::size_t most_shared_bytes(const LoadedKernel& kernel, const Program& program) {
  return kernel.dynamic_shared_limit ? program.static_shared_bytes + *kernel.dynamic_shared_limit
                                     : kDefaultSharedBytes;
}

void check_limits(const LoadedKernel& kernel, const Program& program, const Launch& launch) {
  const Dim3& grid = launch.grid;
  const Dim3& block = launch.block;
  if (!fits(grid, kLargestGrid) || !fits(block, kLargestBlock) || block.count() > kMostThreads) {
    throw Refused(Limit::shape,
                  "a grid of ({},{},{}) blocks of ({},{},{}) threads is empty, or too large",
                  grid.x, grid.y, grid.z, block.x, block.y, block.z);
  }
  if (program.max_threads != 0 && block.count() > program.max_threads) {
    throw Refused(Limit::threads, "the kernel takes at most {} threads", program.max_threads);
  }
  const std::size_t shared = program.static_shared_bytes + launch.dynamic_shared_bytes;
  const std::size_t most_shared = most_shared_bytes(kernel, program);
  if (shared > most_shared) {
    throw Refused(Limit::shared_memory, "it needs {} bytes of shared memory, and may have {}",
                  shared, most_shared);
  }
  if (const int warps = warps_that_fit(kernel.registers); warps < int(launch.warps())) {
    throw Refused(Limit::registers,
                  "with {} registers for each thread, a block can have {} threads, not {}",
                  kernel.registers, warps * kLanes, block.count());
  }
}

void check_cluster(const LoadedKernel& kernel, const Program& program, const Launch& launch,
                   const Architecture& architecture) {
  if (!launch.cluster) return;
  const auto [x, y, z] = *launch.cluster;
  const auto refuse = [&](std::string_view why) {
    throw Refused(Limit::cluster, "a cluster of ({},{},{}) blocks {}", x, y, z, why);
  };
  const u32 most = kernel.has_large_clusters ? kLargestCluster : kLargestPortableCluster;
  if (!fits(*launch.cluster, {most, most, most}) || launch.cluster->count() > most) {
    refuse(fmt::format("is empty, or has more than {}", most));
  }
  if (launch.cluster->count() > 1 && !architecture.is_hopper()) refuse("needs sm_90");
  if (program.cluster && program.cluster != launch.cluster) {
    refuse("is not what the kernel requires");
  }
  if (launch.grid.x % x != 0 || launch.grid.y % y != 0 || launch.grid.z % z != 0) {
    refuse("does not divide the grid");
  }
}

}  // namespace

void Device::begin(const Settings& settings) {
  settings_ = settings;
  const std::chrono::duration<double> allowed(settings.seconds);
  deadline_ = settings.seconds > 0
                  ? Clock::now() + std::chrono::duration_cast<Clock::duration>(allowed)
                  : Clock::time_point::max();
  memory.poison = settings.poison;
  observations = {};
}

Module& Device::load(std::string ptx) {
  return modules_.emplace_back(std::move(ptx), memory);
}

const Program& Device::program_of(const LoadedKernel& kernel) const {
  return kernel.module.kernel(kernel.name, settings_.fuse ? Fusion::fused : Fusion::separate);
}

int Device::resident_blocks(const LoadedKernel& kernel, int threads,
                            std::size_t dynamic_shared_bytes) const {
  const Program& program = program_of(kernel);
  const std::size_t shared = program.static_shared_bytes + dynamic_shared_bytes;
  if (u32(threads) > kMostThreads || shared > most_shared_bytes(kernel, program)) return 0;
  return architecture->resident_blocks(threads, shared, kernel.registers);
}

void Device::launch(const LoadedKernel& kernel, const LaunchShape& shape,
                    std::span<const void* const> arguments) {
  const Program& program = program_of(kernel);
  if (program.needs_hopper && !architecture->is_hopper()) {
    throw Unmodelled("the kernel has Hopper's instructions, which {} lacks: choose sm_90a",
                     architecture->name);
  }
  Launch launch{shape, architecture->tensor_core, settings_, deadline_,
                settings_.sanitize ? &observations : nullptr};
  ++settings_.schedule_seed;  // each launch gets an order of its own
  if (!launch.cluster) launch.cluster = program.cluster;
  check_limits(kernel, program, launch);
  check_cluster(kernel, program, launch, *architecture);
  launch.resident_blocks =
      u64(architecture->multiprocessors) *
      std::max(resident_blocks(kernel, int(shape.block.count()), shape.dynamic_shared_bytes), 1);
  run_kernel(program, launch, memory, arguments);
}

}  // namespace ptxemu
