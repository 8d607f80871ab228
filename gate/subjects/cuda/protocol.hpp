// What the gate and its worker say to each other. The worker sends a Greeting, and then answers
// each Request with a Reply. The two are built together, so plain structs travel as their bytes.
// The worker runs foreign code, so the gate trusts no length that comes from it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "attncheck.h"
#include "cases/case.hpp"
#include "gpu/emulator/sanitizer/observations.hpp"
#include "gpu/emulator/settings.hpp"
#include "results/measurement.hpp"
#include "support/channel.hpp"

namespace attncheck::protocol {

struct Greeting {
  enum class Status : std::uint8_t { ready, no_device, bad_library };

  Status status = Status::ready;
  std::string message;  // the kernel's name, or why the worker is not ready
  std::string device;
  int runtime_version = 0;
  int driver_version = 0;
  int capability = 0;  // 80 for sm_80
  DeviceLimits limits;
  attncheck_declaration declaration{};  // its name points into the worker, and must not be followed
};

struct Segment {
  std::uint64_t offset = 0;
  std::vector<std::byte> bytes;

  bool operator==(const Segment&) const = default;
};

/// One tensor in a device allocation of its own, of which only the segments are filled and read
/// back. With large strides they are a tiny part of it.
struct Buffer {
  std::uint64_t size = 0;
  std::uint64_t origin = 0;  // the bytes before the tensor; as many follow it
  std::vector<Segment> segments;
  Strides strides;

  [[nodiscard]] std::uint64_t tensor_bytes() const { return size - 2 * origin; }
};

using Buffers = std::map<Operand, Buffer>;

/// Asks for one pass over one problem.
struct Request {
  Setup setup;
  ptxemu::Settings settings;
  Pass pass = Pass::forward;
  bool dry = false;            // the launches are listed and not made, so no buffers are needed
  bool lists_kernels = false;  // in place of a pass; the emulator names all that the library has
  Buffers buffers;
};

struct Reply {
  enum class Status : std::uint8_t { done, failed, refused, hung, not_run };

  Status status = Status::done;
  std::string message;               // why it is not done
  std::vector<std::string> kernels;  // that were launched, each once
  int splits = 0;
  ptxemu::Observations observations;
  PassMeasurement measurement;  // has launches only if they were timed or listed
};

// Each of these may throw ChannelBroken.

void send_greeting(const Channel& channel, const Greeting& greeting);
Greeting receive_greeting(const Channel& channel);

void send_request(const Channel& channel, const Request& request);
Request receive_request(const Channel& channel);

/// If the pass is done, the request's buffers go back too, as the kernel left them.
void send_reply(const Channel& channel, const Reply& reply, const Buffers& buffers);
Reply receive_reply(const Channel& channel, Buffers& buffers);

}  // namespace attncheck::protocol
