// Messages between two processes, with a deadline.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <span>
#include <stdexcept>
#include <string>

namespace attncheck {

/// The other side has gone, or talks nonsense.
class ChannelBroken : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class TimedOut : public ChannelBroken {
 public:
  TimedOut() : ChannelBroken("timed out") {}
};

/// One end of a socket, which it does not own. Every member may throw ChannelBroken or TimedOut.
class Channel {
 public:
  /// If the other side is a `child` of this process, the channel breaks when that ends, even while
  /// a process that it forked keeps the socket open.
  explicit Channel(int socket, pid_t child = 0) : socket_(socket), child_(child) {}

  /// Sets a deadline, that many seconds from now, for everything that is sent or received.
  void allow(double seconds);

  void send_bytes(std::span<const std::byte> bytes) const;
  void receive_bytes(std::span<std::byte> bytes) const;

  template <class T>
  void send(const T& value) const {
    send_bytes(std::as_bytes(std::span(&value, 1)));
  }

  template <class T>
  [[nodiscard]] T receive() const {
    T value{};
    receive_bytes(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  /// Unless both sides agree on another limit.
  static constexpr std::size_t kLongestText = 1 << 20;

  /// A longer text is cut short when it is sent, and breaks the channel when it is received.
  void send_text(std::string_view text, std::size_t longest = kLongestText) const;
  [[nodiscard]] std::string receive_text(std::size_t longest = kLongestText) const;

 private:
  using Clock = std::chrono::steady_clock;

  void wait_for(short event) const;

  int socket_;
  pid_t child_;
  Clock::time_point deadline_ = Clock::time_point::max();
};

}  // namespace attncheck
