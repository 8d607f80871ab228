// atom and red. Lanes take their turns in order, and nothing else runs meanwhile.

#include <algorithm>
#include <cstring>

#include "gpu/emulator/instructions/addressing.hpp"
#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/instructions/floating.hpp"

namespace ptxemu {
namespace {

// In the order of the modifiers in decode().
enum class Update : u8 { add, min, max, bit_and, bit_or, bit_xor, exch, cas, inc, dec };

template <class T>
T update_integer(Update kind, T old, T b, T c) {
  using Unsigned = std::make_unsigned_t<T>;
  switch (kind) {
    case Update::add: return T(Unsigned(old) + Unsigned(b));
    case Update::min: return std::min(old, b);
    case Update::max: return std::max(old, b);
    case Update::bit_and: return old & b;
    case Update::bit_or: return old | b;
    case Update::bit_xor: return old ^ b;
    case Update::exch: return b;
    case Update::cas: return old == b ? c : old;
    case Update::inc: return old >= b ? T{0} : T(old + 1);
    case Update::dec: break;
  }
  return old == 0 || old > b ? b : T(old - 1);
}

template <class T, bool Ftz>
T add_float(Update /*kind*/, T old, T b, T /*c*/) {
  return Ftz ? flush(flush(old) + flush(b)) : old + b;
}

template <class Half, class T>
T add_halves(Update /*kind*/, T old, T b, T /*c*/) {
  const auto sum = [](u32 x, u32 y) {
    return narrow<Half>(double{Half::widen(x)} + Half::widen(y), Round::nearest);
  };
  return T(sum(old, b) | sum(u32{old} >> 16, u32{b} >> 16) << 16);
}

template <class T, T (*Function)(Update, T, T, T)>
void update(const Op& op, Space /*space*/, std::byte* at, std::byte* operands) {
  T old;
  std::array<T, 2> b_and_c;
  std::memcpy(&old, at, sizeof old);
  std::memcpy(b_and_c.data(), operands, sizeof b_and_c);
  const T updated = Function(static_cast<Update>(op.mode), old, b_and_c[0], b_and_c[1]);
  std::memcpy(at, &updated, sizeof updated);
  std::memcpy(operands, &old, sizeof old);
}

/// The manual: a float32 sum flushes subnormals in global memory, but not in shared.
void add_float32(const Op& op, Space space, std::byte* at, std::byte* operands) {
  if (space == Space::shared) {
    update<float, add_float<float, false>>(op, space, at, operands);
  } else {
    update<float, add_float<float, true>>(op, space, at, operands);
  }
}

/// Sources: the address, b, and c, which repeats b unless this is a cas. `Bits` has their size.
template <class Bits, AtomicUpdate Function>
void atomic(Warp& warp, const Op& op, Mask active) {
  const LaneReader<Bits> b(warp, op.src.begin() + 2);
  const LaneReader<Bits> c(warp, op.src.begin() + 2 + kWords<Bits>);
  std::array<std::array<Bits, 2>, kLanes> operands;
  for (int lane = 0; lane < kLanes; ++lane) operands[lane] = {b[lane], c[lane]};
  Accesses updates = accesses_of(warp, op, Access::atomic, sizeof(Bits), active);
  updates.data = reinterpret_cast<std::byte*>(operands.data());
  updates.update = Function;
  perform(warp, updates);
  if (op.dst.size == 0) return;
  for_each_lane(active, [&](int lane) {
    write_lane(warp[op.dst[0]], warp[op.dst[kWords<Bits> - 1]], lane, operands[lane][0]);
  });
}

Handler handler_for(Type type) {
  switch (type) {
    case Type::b16: return atomic<u16, update<u16, update_integer<u16>>>;
    case Type::b32:
    case Type::u32: return atomic<u32, update<u32, update_integer<u32>>>;
    case Type::b64:
    case Type::u64: return atomic<u64, update<u64, update_integer<u64>>>;
    case Type::s32: return atomic<u32, update<s32, update_integer<s32>>>;
    case Type::s64: return atomic<u64, update<s64, update_integer<s64>>>;
    case Type::f32: return atomic<u32, add_float32>;
    case Type::f64: return atomic<u64, update<double, add_float<double, false>>>;
    case Type::f16: return atomic<u16, update<u16, add_halves<F16, u16>>>;
    case Type::f16x2: return atomic<u32, update<u32, add_halves<F16, u32>>>;
    case Type::bf16: return atomic<u16, update<u16, add_halves<BF16, u16>>>;
    case Type::bf16x2: return atomic<u32, update<u32, add_halves<BF16, u32>>>;
    default: Decoding::reject();
  }
}

void decode(Decoding& d) {
  const Scope scope = take_memory_order(d, true);
  d.take("noftz");
  const auto kind = static_cast<Update>(
      d.take_one({"add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec"}));
  const Type type = d.take_type();
  Decoding::require(kind == Update::add || !is_float(type));

  Op op;
  op.scope = scope;
  if (kind == Update::cas) op.cas_role = CasRole::swap;
  op.mode = static_cast<u8>(kind);
  const std::size_t address = d.opcode() == "atom" ? d.add_destinations(op, 0, type) : 0;
  d.add_address(op, address, d.take_space());
  op.run = handler_for(type);
  d.add_sources(op, address + 1, type);
  d.add_sources(op, address + (kind == Update::cas ? 2 : 1), type);
  Decoding::require(address <= 1 && op.src.size == u32(2 + 2 * words_of(type)));
  d.emit(op);
}

}  // namespace

DecoderTable atomic_instructions() {
  return {{"atom", decode}, {"red", decode}};
}

}  // namespace ptxemu
