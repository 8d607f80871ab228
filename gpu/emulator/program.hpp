// A decoded kernel.
//
// Registers are planes: one 32-bit word for each of a warp's lanes. A 64-bit register is two
// planes, a narrower one or a predicate is the low bits of one. Constants and special registers are
// planes too, so that every operand is just a list of slots.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/emulator/ptx/type.hpp"

namespace ptxemu {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using s8 = std::int8_t;
using s16 = std::int16_t;
using s32 = std::int32_t;
using s64 = std::int64_t;

inline constexpr int kLanes = 32;

using Mask = u32;  // a bit for each lane
inline constexpr Mask kAllLanes = ~Mask{0};

inline bool has_lane(Mask mask, int lane) {
  return (mask >> lane & 1U) != 0;
}

template <class Visit>
void for_each_lane(Mask mask, const Visit& visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

struct alignas(64) Plane : std::array<u32, kLanes> {};

using Slot = u32;  // a plane of the register file
inline constexpr Slot kNoSlot = ~Slot{0};

struct Warp;
struct Op;

using Handler = void (*)(Warp&, const Op&, Mask active);

/// What the scheduler must do about an op.
enum class Flow : u8 {
  next,
  branch,      // to `immediate`
  exit,        // of the thread
  collective,  // runs once the lanes in the last source, a member mask, have arrived
  aligned,     // runs once all 32 lanes have arrived
  warp_sync,   // like collective, but lanes may wait at different instructions
  barrier,     // sources: id, thread count (0 for all), predicate to reduce
  arrive,      // like barrier, without waiting
  wait,        // its handler may end the warp's turn, by setting Warp::wait
};

/// The part that an op may play when a multiplication is fused with an addition.
enum class Fusable : u8 { no, mul, add, sub };

/// The threads against whose accesses an access is atomic. A plain one has none. Each scope
/// includes those before it, and there is only one device.
enum class Scope : u8 { none, block, device };

/// The part that an op may play in a compare-and-swap loop.
enum class CasRole : u8 {
  none,
  load,   // a plain load
  guess,  // a plain load whose value counts only once a compare-and-swap has confirmed it
  swap,   // sources: the address, the expected value and the new one
};

/// What an op other than a wgmma does with the registers that some wgmma works on.
enum class ProductUse : u8 { none, copies, computes };

template <std::size_t Capacity>
struct SlotList {
  std::array<Slot, Capacity> slots{};
  u32 size = 0;

  void push(Slot slot) { slots.at(size++) = slot; }
  Slot operator[](std::size_t i) const { return slots[i]; }
  [[nodiscard]] Slot* begin() { return slots.data(); }
  [[nodiscard]] Slot* end() { return slots.data() + size; }
  [[nodiscard]] const Slot* begin() const { return slots.data(); }
  [[nodiscard]] const Slot* end() const { return slots.data() + size; }
};

/// One step of a warp. Most instructions decode to one.
struct Op {
  Handler run = nullptr;
  Slot guard = kNoSlot;
  bool guard_negated = false;
  Flow flow = Flow::next;
  Fusable fusable = Fusable::no;
  u8 mode = 0;                   // the handler's own
  Space space = Space::generic;  // of an access
  Scope scope = Scope::none;     // of an access that is atomic, volatile or ordered
  CasRole cas_role = CasRole::none;
  bool updates_in_place = false;  // a store that stands for its load in races, or that load
  bool uses_unset = false;        // whether it reads or writes one of the program's unset registers
  bool aligned = false;           // a barrier that its threads must reach at one instruction
  ProductUse product_use = ProductUse::none;
  SlotList<8> dst;
  SlotList<12> src;
  s64 immediate = 0;        // an address offset, a branch target or a count
  Handler inner = nullptr;  // for a handler that wraps another
};

// clang-format off
enum class InstructionClass : u8 {
  mma, floating, special, convert, integer, move, memory, atomic, shuffle, barrier, control
};
// clang-format on

inline constexpr u32 kNoSource = ~u32{0};

/// A line of the CUDA source, and the one that it was inlined into or called from.
struct SourceLine {
  std::string_view file;
  u32 line = 0;
  u32 caller = kNoSource;
};

/// The instruction that an op comes from.
struct Origin {
  std::string_view mnemonic;
  int line = 0;  // of the PTX
  u32 source = kNoSource;
  InstructionClass kind = InstructionClass::control;
  bool is_first = false;  // of the instruction's ops
};

struct Dim3 {
  u32 x = 1;
  u32 y = 1;
  u32 z = 1;

  [[nodiscard]] u64 count() const { return u64{x} * y * z; }
  [[nodiscard]] Dim3 position(u64 index) const {
    return {u32(index % x), u32(index / x % y), u32(index / x / y)};
  }

  bool operator==(const Dim3&) const = default;
};

/// What a special register may depend on.
struct ThreadPlace {
  Dim3 tid;
  Dim3 ntid;
  Dim3 ctaid;
  Dim3 nctaid;
  u32 lane = 0;
  u32 warp = 0;
  u32 dynamic_shared_bytes = 0;
  Dim3 cluster;  // its size, in blocks
  u32 rank = 0;  // of the block within it
  bool is_explicit_cluster = false;
};

struct Constant {
  Slot slot;
  u32 value;
};

struct Special {
  Slot slot;
  u32 (*value)(const ThreadPlace&);
};

/// A register that some path through the kernel reads before it writes it.
struct UnsetRegister {
  Slot slot;
  bool is_predicate;
};

struct Parameter {
  std::size_t offset;
  std::size_t bytes;
};

struct Program {
  std::string_view name;
  u64 digest = 0;  // of its PTX
  std::vector<Op> ops;
  std::vector<Origin> origins;  // one for each op
  std::vector<SourceLine> sources;
  Slot slots = 0;
  std::vector<Constant> constants;
  std::vector<Special> specials;
  std::vector<UnsetRegister> unset;
  std::vector<Parameter> parameters;
  std::size_t parameter_bytes = 0;
  std::size_t local_bytes = 0;  // for each thread
  std::size_t static_shared_bytes = 0;
  std::size_t dynamic_shared_offset = 0;
  u64 max_threads = 0;                  // 0 for no limit of its own
  u32 registers = 0;                    // that a thread starts with, if its directives say
  std::optional<Dim3> cluster;          // the only size that it may be launched with
  std::vector<std::string> unmodelled;  // instructions that stop the launch if they are reached
  Slot product_slots = 0;               // the first so many hold the registers of wgmma
  bool has_fences = false;
  bool can_poll = false;        // whether it may wait for another block through global memory
  bool maps_addresses = false;  // whether a shared address may be another block's
  bool needs_hopper = false;

  [[nodiscard]] u32 pc_of(const Op& op) const { return static_cast<u32>(&op - ops.data()); }
};

}  // namespace ptxemu
