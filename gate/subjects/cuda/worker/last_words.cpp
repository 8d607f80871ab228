#include "gate/subjects/cuda/worker/last_words.hpp"

#include <csignal>
#include <cstdlib>
#include <tuple>
#include <utility>

namespace attncheck::worker {
namespace {

std::function<void()>& pending() {
  static std::function<void()> say;
  return say;
}

void speak() {
  if (const std::function<void()> say = std::exchange(pending(), {})) say();
}

}  // namespace

LastWords::LastWords(std::function<void()> say) {
  pending() = std::move(say);
  // By now the runtime and the library have registered their own clean-up, so this comes before it.
  [[maybe_unused]] static const int kRegistered = std::atexit(speak);
  // abort() raises its signal on the thread that calls it, and goes on when the handler returns.
  // NOLINTNEXTLINE(bugprone-signal-handler)
  std::ignore = std::signal(SIGABRT, [](int /*signal*/) { speak(); });
}

LastWords::~LastWords() {
  pending() = {};
}

}  // namespace attncheck::worker
