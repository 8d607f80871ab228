#include "support/channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>

namespace attncheck {
namespace {

/// How many bytes a call to send() or recv() moved.
std::size_t moved(ssize_t result) {
  if (result > 0) return result;
  if (result < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  throw ChannelBroken("the connection was closed");
}

bool has_ended(pid_t child) {
  siginfo_t info{};
  return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0;
}

}  // namespace

void Channel::allow(double seconds) {
  deadline_ = Clock::now() +
              std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

void Channel::wait_for(short event) const {
  constexpr int kMilliseconds = 100;
  pollfd watch{socket_, event, 0};
  while (poll(&watch, 1, kMilliseconds) <= 0) {
    // It may have sent its last words since the poll.
    if (child_ != 0 && has_ended(child_) && poll(&watch, 1, 0) <= 0) {
      throw ChannelBroken("the process has ended");
    }
    if (Clock::now() > deadline_) throw TimedOut();
  }
}

void Channel::send_bytes(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    wait_for(POLLOUT);
    bytes = bytes.subspan(
        moved(::send(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL)));
  }
}

void Channel::receive_bytes(std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    wait_for(POLLIN);
    bytes = bytes.subspan(moved(recv(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT)));
  }
}

void Channel::send_text(std::string_view text, std::size_t longest) const {
  text = text.substr(0, longest);
  send<std::uint64_t>(text.size());
  send_bytes(std::as_bytes(std::span(text)));
}

std::string Channel::receive_text(std::size_t longest) const {
  const auto size = receive<std::uint64_t>();
  if (size > longest) throw ChannelBroken("a message was garbled");
  std::string text(size, '\0');
  receive_bytes(std::as_writable_bytes(std::span(text)));
  return text;
}

}  // namespace attncheck
