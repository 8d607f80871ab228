#include "gpu/emulator/launch.hpp"

#include <cstring>
#include <numeric>
#include <random>

#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/names.hpp"
#include "gpu/emulator/sanitizer/sanitizer.hpp"
#include "gpu/emulator/scheduler.hpp"

namespace ptxemu {

bool has_valid_shape(const Launch& launch) {
  const auto fits = [](Dim3 size, Dim3 most) {
    return size.count() > 0 && size.x <= most.x && size.y <= most.y && size.z <= most.z;
  };
  return fits(launch.grid, kLargestGrid) && fits(launch.block, kLargestBlock) &&
         launch.block.count() <= kMostThreads;
}

std::optional<std::string> why_refused(const Program& program, const Launch& launch,
                                       std::size_t shared_limit) {
  if (!has_valid_shape(launch)) {
    const auto [grid, block] = std::pair(launch.grid, launch.block);
    return fmt::format("a grid of ({},{},{}) blocks of ({},{},{}) threads is empty, or too large",
                       grid.x, grid.y, grid.z, block.x, block.y, block.z);
  }
  if (program.max_threads != 0 && launch.block.count() > program.max_threads) {
    return fmt::format("the kernel takes at most {} threads", program.max_threads);
  }
  const std::size_t shared = program.static_shared_bytes + launch.dynamic_shared_bytes;
  if (shared > shared_limit) {
    return fmt::format("it needs {} bytes of shared memory, and may have {}", shared, shared_limit);
  }
  return std::nullopt;
}

void run_kernel(const Program& program, const Launch& launch, GlobalMemory& memory,
                std::span<const void* const> arguments) {
  if (arguments.size() != program.parameters.size()) {
    throw Fault("{} takes {} arguments, not {}", readable_name(program.name),
                program.parameters.size(), arguments.size());
  }
  const std::size_t shared_bytes =
      launch.dynamic_shared_bytes == 0
          ? program.static_shared_bytes
          : program.dynamic_shared_offset + launch.dynamic_shared_bytes;
  BlockState state{program,
                   memory,
                   launch.tensor_core,
                   std::vector<std::byte>(program.parameter_bytes),
                   std::vector<std::byte>(shared_bytes),
                   launch.poison};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = program.parameters[i];
    std::memcpy(state.parameters.data() + parameter.offset, arguments[i], parameter.bytes);
  }

  // A step that is coprime to the count visits every block once, and needs no list of them.
  std::mt19937_64 random(launch.schedule_seed);
  const u64 count = launch.grid.count();
  if (count == 0) return;
  u64 step = random() % count + 1;
  while (std::gcd(step, count) != 1) ++step;

  std::optional<Sanitizer> sanitizer;
  if (launch.observations != nullptr) state.sanitizer = &sanitizer.emplace(state, launch);
  Scheduler scheduler(state, launch);
  u64 block = random() % count;
  for (u64 done = 0; done < count; ++done) {
    scheduler.run_block(launch.grid.position(block), random);
    block = (block + step) % count;
  }
  if (sanitizer) sanitizer->finish();
}

}  // namespace ptxemu
