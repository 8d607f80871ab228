#include "gpu/emulator/launch.hpp"

#include <cstring>
#include <numeric>
#include <optional>
#include <random>

#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/names.hpp"
#include "gpu/emulator/sanitizer/sanitizer.hpp"
#include "gpu/emulator/scheduler.hpp"

namespace ptxemu {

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
                   launch.settings.poison};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = program.parameters[i];
    std::memcpy(state.parameters.data() + parameter.offset, arguments[i], parameter.bytes);
  }

  // A step that is coprime to the count visits every block once, and needs no list of them.
  std::mt19937_64 random(launch.settings.schedule_seed);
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
