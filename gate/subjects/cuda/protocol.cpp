#include "gate/subjects/cuda/protocol.hpp"

#include <fmt/ranges.h>

#include <sstream>

#include "results/problem_json.hpp"
#include "support/names.hpp"

namespace attncheck::protocol {
namespace {

// The offsets of a packed batch make a problem's text as long as it needs to be.
constexpr std::size_t kAnyLength = SIZE_MAX;
// A library may have thousands of kernels, each with a name of thousands of letters.
constexpr std::size_t kLongestObservations = 64 << 20;
constexpr std::size_t kMostLaunches = UINT8_MAX;

template <class... Values>
void send_all(const Channel& channel, const Values&... values) {
  (channel.send(values), ...);
}

template <class... Values>
void receive_all(const Channel& channel, Values&... values) {
  ((values = channel.receive<Values>()), ...);
}

void send_buffer(const Channel& channel, const Buffer& buffer) {
  send_all(channel, buffer.size, buffer.origin, buffer.strides, buffer.segments.size());
  for (const Segment& segment : buffer.segments) {
    send_all(channel, segment.offset, segment.bytes.size());
    channel.send_bytes(segment.bytes);
  }
}

Buffer receive_buffer(const Channel& channel) {
  Buffer buffer;
  receive_all(channel, buffer.size, buffer.origin, buffer.strides);
  buffer.segments.resize(channel.receive<std::size_t>());
  for (Segment& segment : buffer.segments) {
    receive_all(channel, segment.offset);
    segment.bytes.resize(channel.receive<std::size_t>());
    channel.receive_bytes(segment.bytes);
  }
  return buffer;
}

ptxemu::Observations read_observations(const std::string& text) {
  try {
    return ptxemu::observations_from(text);
  } catch (const std::exception&) {
    throw ChannelBroken("a message was garbled");
  }
}

}  // namespace

void send_greeting(const Channel& channel, const Greeting& g) {
  send_all(channel, g.status, g.runtime_version, g.driver_version, g.capability, g.limits,
           g.declaration);
  channel.send_text(g.device);
  channel.send_text(g.message);
}

Greeting receive_greeting(const Channel& channel) {
  Greeting g;
  receive_all(channel, g.status, g.runtime_version, g.driver_version, g.capability, g.limits,
              g.declaration);
  g.device = channel.receive_text();
  g.message = channel.receive_text();
  return g;
}

void send_request(const Channel& channel, const Request& r) {
  channel.send_text(problem_json(r.setup.problem, WhichOptions::all).dump(), kAnyLength);
  send_all(channel, r.setup.placement, r.setup.timing, r.setup.dropout_seed, r.settings, r.pass,
           r.dry, r.lists_kernels, r.buffers.size());
  for (const auto& [operand, buffer] : r.buffers) {
    channel.send_text(name_of(operand));
    send_buffer(channel, buffer);
  }
}

Request receive_request(const Channel& channel) {
  Request r;
  r.setup.problem =
      problem_from_json(Json::parse(channel.receive_text(kAnyLength)), WhichOptions::all);
  std::size_t count = 0;
  receive_all(channel, r.setup.placement, r.setup.timing, r.setup.dropout_seed, r.settings, r.pass,
              r.dry, r.lists_kernels, count);
  for (; count > 0; --count) {
    const Operand operand = choose("an operand", channel.receive_text(), kOperands);
    r.buffers[operand] = receive_buffer(channel);
  }
  return r;
}

void send_reply(const Channel& channel, const Reply& r, const Buffers& buffers) {
  const PassMeasurement& m = r.measurement;
  const auto launches = std::uint8_t(std::min(m.launches.size(), kMostLaunches));
  send_all(channel, r.status, r.splits, m.workspace_bytes, m.times, m.kernels_alone, launches);
  channel.send_text(r.message);
  channel.send_text(fmt::format("{}", fmt::join(r.kernels, "\n")));
  channel.send_text(to_text(r.observations), kLongestObservations);
  for (const KernelLaunch& launch : std::span(m.launches).first(launches)) {
    channel.send<LaunchFigures>(launch);
    channel.send_text(launch.kernel);
  }
  if (r.status != Reply::Status::done) return;
  for (const auto& [operand, buffer] : buffers) {
    for (const Segment& segment : buffer.segments) channel.send_bytes(segment.bytes);
  }
}

Reply receive_reply(const Channel& channel, Buffers& buffers) {
  Reply r;
  PassMeasurement& m = r.measurement;
  std::uint8_t launches = 0;
  receive_all(channel, r.status, r.splits, m.workspace_bytes, m.times, m.kernels_alone, launches);
  r.message = channel.receive_text();
  std::istringstream kernels(channel.receive_text());
  for (std::string name; std::getline(kernels, name);) r.kernels.push_back(name);
  r.observations = read_observations(channel.receive_text(kLongestObservations));
  for (; launches > 0; --launches) {
    m.launches.push_back({channel.receive<LaunchFigures>(), channel.receive_text()});
  }
  if (r.status != Reply::Status::done) return r;
  for (auto& [operand, buffer] : buffers) {
    for (Segment& segment : buffer.segments) channel.receive_bytes(segment.bytes);
  }
  return r;
}

}  // namespace attncheck::protocol
