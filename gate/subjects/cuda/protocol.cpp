#include "gate/subjects/cuda/protocol.hpp"

namespace attncheck::protocol {

void send_buffers(const Channel& channel, const Buffers& buffers) {
  for (const Buffer& buffer : buffers) {
    channel.send(std::array<std::uint64_t, 3>{buffer.size, buffer.origin, buffer.segments.size()});
    for (const Segment& segment : buffer.segments) {
      channel.send(std::array<std::uint64_t, 2>{segment.offset, segment.bytes.size()});
      channel.send_bytes(segment.bytes);
    }
  }
}

Buffers receive_buffers(const Channel& channel) {
  Buffers buffers;
  for (Buffer& buffer : buffers) {
    const auto [size, origin, count] = channel.receive<std::array<std::uint64_t, 3>>();
    buffer = {size, origin, std::vector<Segment>(count)};
    for (Segment& segment : buffer.segments) {
      const auto [offset, bytes] = channel.receive<std::array<std::uint64_t, 2>>();
      segment = {offset, std::vector<std::byte>(bytes)};
      channel.receive_bytes(segment.bytes);
    }
  }
  return buffers;
}

}  // namespace attncheck::protocol
