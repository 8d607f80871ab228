// What the gate and its worker say to each other. Both are built together, so structs travel as
// their bytes. The worker runs foreign code, so the gate trusts no length that comes from it.
//
//   worker: Greeting, device name, kernel name or error
//   then for each pass:
//   gate:   Request, and for each buffer: its size, its origin and its segments
//   worker: Reply, message, kernel names, the sanitizer's observations, each measured launch's
//           figures and name, and after Status::done the segments' bytes again
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "attncheck.h"
#include "cases/case.hpp"
#include "gpu/emulator/settings.hpp"
#include "results/measurement.hpp"
#include "support/channel.hpp"

namespace attncheck::protocol {

struct Greeting {
  enum class Status : std::uint8_t { ready, no_device, bad_library };

  Status status = Status::ready;
  int runtime_version = 0;
  int driver_version = 0;
  DeviceLimits limits;
  attncheck_declaration declaration{};  // its name is not to be followed
};

/// Starts in the order of Role.
// clang-format off
enum class BufferId : std::uint8_t {
  q, k, v, d_o, o, dq, dk, dv, lse, alibi_slopes, cu_seqlens_q, cu_seqlens_k, count
};
// clang-format on

inline const char* symbol_of(BufferId id) {
  constexpr std::array kSymbols{
      "Q",           "K", "V", "dO", "O", "dQ", "dK", "dV", "LSE", "alibi_slopes", "cu_seqlens_q",
      "cu_seqlens_k"};
  return kSymbols.at(static_cast<std::size_t>(id));
}

inline bool is_output(BufferId id, bool backward) {
  return backward ? id >= BufferId::dq && id <= BufferId::dv
                  : id == BufferId::o || id == BufferId::lse;
}

/// For the ids before lse.
inline attncheck_tensor& tensor_of(attncheck_call& c, BufferId id) {
  return *std::array{&c.q, &c.k, &c.v, &c.d_o, &c.o, &c.dq, &c.dk, &c.dv}.at(std::size_t(id));
}

struct Segment {
  std::uint64_t offset = 0;
  std::vector<std::byte> bytes;

  bool operator==(const Segment&) const = default;
};

/// One device allocation, of which only the segments are filled and read back. With large strides
/// they are a tiny part of it.
struct Buffer {
  std::uint64_t size = 0;    // 0 for a null pointer
  std::uint64_t origin = 0;  // where the call's pointer points; as many bytes follow the tensor
  std::vector<Segment> segments;
};

using Buffers = std::array<Buffer, static_cast<std::size_t>(BufferId::count)>;

struct Request {
  attncheck_call call{};  // without its pointers
  ptxemu::Settings settings;
  bool backward = false;
  Timing timing;
  bool bhsd = false;
  bool dry = false;  // the launches are listed and not made, so no buffers are needed
};

struct Reply {
  enum class Status : std::uint8_t { done, failed, refused, hung, not_run };

  Status status = Status::done;
  int splits = 0;
  std::uint64_t workspace_bytes = 0;
  Times times;
  std::uint8_t launches = 0;
};

void send_buffers(const Channel& channel, const Buffers& buffers);
Buffers receive_buffers(const Channel& channel);

}  // namespace attncheck::protocol
