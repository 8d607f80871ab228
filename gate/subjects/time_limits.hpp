// How long the gate waits for a worker.
#pragma once

namespace attncheck {

/// The emulator stops at the deadline and says where the kernel was. This gives it time to.
inline constexpr double kGraceSeconds = 3;

inline constexpr const char* kHangAdvice = "; if it is only slow, raise --timeout";

/// For loading a subject, given the user's time limit or 0. A driver may compile PTX as it loads.
constexpr double load_seconds(double timeout) {
  return timeout > 0 ? timeout + kGraceSeconds : 300;
}

}  // namespace attncheck
