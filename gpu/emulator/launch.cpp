#include "gpu/emulator/launch.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <optional>
#include <thread>

#include "gpu/emulator/cluster.hpp"
#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/global_port.hpp"
#include "gpu/emulator/names.hpp"
#include "gpu/emulator/residents.hpp"

namespace ptxemu {
namespace {

// A launch that ends sooner is not worth another thread's registers.
constexpr std::chrono::milliseconds kHelpersJoinAfter{2};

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
        global_{.turns{launch.clusters().count(), launch.settings.schedule_seed}} {
    if (launch.observations != nullptr) {
      global_.watch = &watch_.emplace(program, launch, memory);
    }
  }

  void run() && {
    // Such blocks pass data to each other, and the sanitizer must follow that as it happens.
    const u64 threads = program_.has_fences || program_.can_poll
                            ? 1
                            : std::min<u64>(launch_.settings.threads, global_.turns.count);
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

  /// Runs clusters until none is left. After a conflict more are likely, so the helpers then leave.
  void work(bool is_helper) {
    GlobalPort port(global_);
    Timeline timeline;
    const ClusterSetting setting{program_, launch_,  memory_,      parameters_,
                                 port,     timeline, global_.watch};
    Cluster cluster(setting);
    try {
      while (!(is_helper && has_conflicts_)) {
        const u64 turn = global_.turns.draw();
        if (turn >= global_.turns.count) break;
        Ending ending = attempt(setting, cluster, turn);
        if (ending == Ending::too_early) {
          has_conflicts_ = true;
          global_.turns.wait_for(turn);
          ending = attempt(setting, cluster, turn);
        }
        cluster.hand_over_findings();
        if (ending == Ending::failed) {
          global_.turns.stop();
          return;
        }
        if (ending == Ending::all_done) break;
        global_.turns.pass();
      }
    } catch (const Turns::Stopped&) {
      return;
    }
    cluster.hand_over_counts();
  }

  enum class Ending : u8 { done, all_done, too_early, failed };

  /// Ahead of the cluster's turn, a fault may be due to stale values.
  Ending attempt(const ClusterSetting& setting, Cluster& cluster, u64 turn) {
    try {
      setting.port.start(turn);
      cluster.start(turn, global_.turns.cluster_of(turn));
      if (!cluster.run()) {
        run_the_rest_together(setting, cluster, global_.turns, turn);
        return Ending::all_done;
      }
      setting.port.take_turn();
      return Ending::done;
    } catch (...) {
      if (setting.port.is_ahead()) return Ending::too_early;
      error_ = std::current_exception();
      return Ending::failed;
    }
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

Dim3 LaunchShape::clusters() const {
  const Dim3 size = cluster_size();
  return {grid.x / size.x, grid.y / size.y, grid.z / size.z};
}

Dim3 LaunchShape::block_numbered(u64 number) const {
  const Dim3 size = cluster_size();
  const Dim3 outer = clusters().position(number / size.count());
  const Dim3 inner = size.position(number % size.count());
  return {outer.x * size.x + inner.x, outer.y * size.y + inner.y, outer.z * size.z + inner.z};
}

void run_kernel(const Program& program, const Launch& launch, GlobalMemory& memory,
                std::span<const void* const> arguments) {
  if (launch.grid.count() > 0) Grid(program, launch, memory, arguments).run();
}

}  // namespace ptxemu
