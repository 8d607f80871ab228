#include "gate/cli/checkpoint.hpp"

#include <atomic>
#include <csignal>
#include <iostream>

#include "results/text.hpp"

namespace attncheck::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kPoll = std::chrono::milliseconds(20);
// What SIGKILL can cost.
constexpr auto kSaveEvery = std::chrono::seconds(10);

std::atomic<bool> signalled = false;

void catch_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // One that was ignored, as under nohup, stays so.
    if (std::signal(signal, [](int) { signalled = true; }) == SIG_IGN) {
      std::ignore = std::signal(signal, SIG_IGN);
    }
  }
}

}  // namespace

Checkpoint::Checkpoint(Report report, const Reporter& reporter)
    : reporter_(reporter), report_(std::move(report)) {
  report_.interrupted = true;
  catch_signals();
  reporter_.save(report_);
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void Checkpoint::update(std::size_t n, CaseResult result) {
  const std::scoped_lock lock(mutex_);
  if (n == report_.cases.size()) report_.cases.emplace_back();
  report_.cases.at(n) = std::move(result);
}

Report Checkpoint::snapshot() {
  const std::scoped_lock lock(mutex_);
  return report_;
}

// The other threads cannot be stopped in the middle of a case, so this one ends the process.
void Checkpoint::watch(const std::stop_token& stop) {
  Status status = Status::bad_usage;
  try {
    for (auto due = Clock::now() + kSaveEvery; !signalled; std::this_thread::sleep_for(kPoll)) {
      if (stop.stop_requested()) return;
      if (Clock::now() < due) continue;
      reporter_.save(snapshot());
      due = Clock::now() + kSaveEvery;
    }
    status = reporter_.finish(snapshot());
  } catch (const std::exception& error) {
    std::cerr << "attncheck: " << printable(error.what()) << '\n';
  }
  std::ignore = std::fflush(nullptr);
  std::_Exit(static_cast<int>(status));
}

}  // namespace attncheck::cli
