#include "gpu/emulator/launch.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <optional>
#include <thread>

#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/global_port.hpp"
#include "gpu/emulator/names.hpp"
#include "gpu/emulator/sanitizer/sanitizer.hpp"
#include "gpu/emulator/scheduler.hpp"

namespace ptxemu {
namespace {

// A launch that ends sooner is not worth another thread's registers.
constexpr std::chrono::milliseconds kHelpersJoinAfter{2};

std::size_t shared_bytes_of(const Program& program, const Launch& launch) {
  return launch.dynamic_shared_bytes == 0
             ? program.static_shared_bytes
             : program.dynamic_shared_offset + launch.dynamic_shared_bytes;
}

std::vector<std::byte> parameters_of(const Program& program,
                                     std::span<const void* const> arguments) {
  if (arguments.size() != program.parameters.size()) {
    throw Fault("{} takes {} arguments, not {}", readable_name(program.name),
                program.parameters.size(), arguments.size());
  }
  std::vector<std::byte> bytes(program.parameter_bytes);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = program.parameters[i];
    std::memcpy(bytes.data() + parameter.offset, arguments[i], parameter.bytes);
  }
  return bytes;
}

/// One launch, on its way through the grid.
class Grid {
 public:
  Grid(const Program& program, const Launch& launch, GlobalMemory& memory,
       std::span<const void* const> arguments)
      : program_(program),
        launch_(launch),
        memory_(memory),
        parameters_(parameters_of(program, arguments)),
        global_{.turns{launch.grid, launch.settings.schedule_seed}} {
    if (launch.observations != nullptr) {
      global_.watch = &watch_.emplace(program, launch, memory, global_.turns);
    }
  }

  void run() && {
    // Blocks that fence pass data to each other, and the sanitizer must follow that as it happens.
    const u64 threads =
        program_.has_fences ? 1 : std::min<u64>(launch_.settings.threads, global_.turns.count);
    global_.is_parallel = threads > 1;
    {
      std::vector<std::jthread> helpers;
      for (u64 n = 1; n < threads; ++n) {
        helpers.emplace_back([this](const std::stop_token& stop) { help(stop); });
      }
      work(false);
    }
    if (error_) std::rethrow_exception(error_);
    if (watch_) watch_->finish();
  }

 private:
  void help(const std::stop_token& stop) {
    std::mutex unused;
    std::unique_lock lock(unused);
    std::condition_variable_any().wait_for(lock, stop, kHelpersJoinAfter, [] { return false; });
    if (!stop.stop_requested()) work(true);
  }

  /// Runs blocks until none is left. After a conflict more are likely, so the helpers then leave.
  void work(bool is_helper) {
    GlobalPort port(global_);
    BlockState block{program_,
                     memory_,
                     port,
                     launch_.tensor_core,
                     parameters_,
                     std::vector<std::byte>(shared_bytes_of(program_, launch_)),
                     launch_.settings.poison};
    std::optional<Sanitizer> sanitizer;
    if (watch_) block.sanitizer = &sanitizer.emplace(block, launch_, *watch_);
    Scheduler scheduler(block, launch_);
    try {
      while (!(is_helper && has_conflicts_)) {
        const u64 turn = global_.turns.draw();
        if (turn >= global_.turns.count) break;
        if (!attempt(scheduler, block, turn)) {
          has_conflicts_ = true;
          global_.turns.wait_for(turn);
          attempt(scheduler, block, turn);
        }
        if (sanitizer) sanitizer->finish_block();
        if (error_) {
          global_.turns.stop();
          return;
        }
        global_.turns.pass();
      }
    } catch (const Turns::Stopped&) {
      return;
    }
    if (sanitizer) watch_->add(sanitizer->counters());
  }

  /// Returns whether the block came to its turn. Ahead of that, a fault may be due to stale values.
  bool attempt(Scheduler& scheduler, const BlockState& block, u64 turn) {
    try {
      block.port.start(turn);
      scheduler.run_block(turn, global_.turns.block_of(turn));
      block.port.take_turn();
    } catch (...) {
      if (block.port.is_ahead()) return false;
      error_ = std::current_exception();
    }
    return true;
  }

  const Program& program_;
  const Launch& launch_;
  GlobalMemory& memory_;
  std::vector<std::byte> parameters_;
  GlobalState global_;
  std::optional<GlobalWatch> watch_;
  std::atomic<bool> has_conflicts_ = false;
  std::exception_ptr error_;  // belongs to the thread whose turn it is
};

}  // namespace

void run_kernel(const Program& program, const Launch& launch, GlobalMemory& memory,
                std::span<const void* const> arguments) {
  if (launch.grid.count() > 0) Grid(program, launch, memory, arguments).run();
}

}  // namespace ptxemu
