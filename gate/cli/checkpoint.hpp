// Keeps what a run has finished, in case it does not reach its end.
#pragma once

#include <mutex>
#include <thread>

#include "gate/cli/reporting.hpp"

namespace attncheck::cli {

/// While one exists, the report is saved now and then, marked as interrupted. SIGINT, SIGTERM and
/// SIGHUP finish it at once and end the process.
class Checkpoint {
 public:
  /// `report` lists every case, as not run. It is saved first, so that a full disk shows early.
  Checkpoint(Report report, const Reporter& reporter);
  Checkpoint(const Checkpoint&) = delete;
  Checkpoint(Checkpoint&&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;
  Checkpoint& operator=(Checkpoint&&) = delete;
  ~Checkpoint() = default;

  /// Records the result of case n, which may be one more. May be called from any thread.
  void update(std::size_t n, CaseResult result);

 private:
  void watch(const std::stop_token& stop);
  Report snapshot();

  const Reporter& reporter_;
  std::mutex mutex_;
  Report report_;
  std::jthread watcher_;
};

}  // namespace attncheck::cli
