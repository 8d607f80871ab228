// atom and red. Lanes take their turns in order, and nothing else runs meanwhile.

#include <algorithm>
#include <cstring>

#include "gpu/emulator/instructions/addressing.hpp"
#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/instructions/floating.hpp"

namespace ptxemu {
namespace {

// In the order of the modifiers in take_update().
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
T update_halves(Update kind, T old, T b, T /*c*/) {
  const auto one = [kind](u32 x_bits, u32 y_bits) {
    const double x = Half::widen(x_bits);
    const double y = Half::widen(y_bits);
    const double extreme = kind == Update::min ? std::fmin(x, y) : std::fmax(x, y);
    return narrow<Half>(kind == Update::add ? x + y : extreme, Round::nearest);
  };
  return T(one(old, b) | one(u32{old} >> 16, u32{b} >> 16) << 16);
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

template <class T>
constexpr AtomicUpdate kOfIntegers = update<T, update_integer<T>>;

template <class Half, class T>
constexpr AtomicUpdate kOfHalves = update<T, update_halves<Half, T>>;

constexpr AtomicUpdate update_for(Type type) {
  switch (type) {
    case Type::b16: return kOfIntegers<u16>;
    case Type::b32:
    case Type::u32: return kOfIntegers<u32>;
    case Type::b64:
    case Type::u64: return kOfIntegers<u64>;
    case Type::s32: return kOfIntegers<s32>;
    case Type::s64: return kOfIntegers<s64>;
    case Type::f32: return add_float32;
    case Type::f64: return update<double, add_float<double, false>>;
    case Type::f16: return kOfHalves<F16, u16>;
    case Type::f16x2: return kOfHalves<F16, u32>;
    case Type::bf16: return kOfHalves<BF16, u16>;
    case Type::bf16x2: return kOfHalves<BF16, u32>;
    default: return nullptr;
  }
}

/// Sources: the address, b, and c, which repeats b unless this is a cas. `Bits` has their size.
template <class Bits, Type Of>
void atomic(Warp& warp, const Op& op, Mask active) {
  const LaneReader<Bits> b(warp, op.src.begin() + 2);
  const LaneReader<Bits> c(warp, op.src.begin() + 2 + kWords<Bits>);
  std::array<std::array<Bits, 2>, kLanes> operands;
  for (int lane = 0; lane < kLanes; ++lane) operands[lane] = {b[lane], c[lane]};
  Accesses updates = accesses_of(warp, op, Access::atomic, sizeof(Bits), active);
  updates.data = reinterpret_cast<std::byte*>(operands.data());
  updates.update = update_for(Of);
  perform(warp, updates);
  if (op.dst.size == 0) return;
  for_each_lane(active, [&](int lane) {
    write_lane(warp[op.dst[0]], warp[op.dst[kWords<Bits> - 1]], lane, operands[lane][0]);
  });
}

Handler handler_for(Type type) {
  switch (type) {
    case Type::b16: return atomic<u16, Type::b16>;
    case Type::b32:
    case Type::u32: return atomic<u32, Type::u32>;
    case Type::b64:
    case Type::u64: return atomic<u64, Type::u64>;
    case Type::s32: return atomic<u32, Type::s32>;
    case Type::s64: return atomic<u64, Type::s64>;
    case Type::f32: return atomic<u32, Type::f32>;
    case Type::f64: return atomic<u64, Type::f64>;
    case Type::f16: return atomic<u16, Type::f16>;
    case Type::f16x2: return atomic<u32, Type::f16x2>;
    case Type::bf16: return atomic<u16, Type::bf16>;
    case Type::bf16x2: return atomic<u32, Type::bf16x2>;
    default: Decoding::reject();
  }
}

/// Each element of a vector is an atomic of its own.
void decode(Decoding& d) {
  if (d.take("async")) {
    decode_remote_store(d);
    return;
  }
  Op common;
  common.scope = take_memory_order(d, true);
  common.mode = take_update(d);
  const bool swaps = static_cast<Update>(common.mode) == Update::cas;
  if (swaps) common.cas_role = CasRole::swap;
  const Type type = d.take_type();
  Decoding::require(update_of(type, common.mode) != nullptr);
  common.run = handler_for(type);
  const std::size_t address = d.opcode() == "atom" ? 1 : 0;
  d.add_address(common, address, d.take_space());

  const std::size_t length = take_vector_length(d);
  const auto element = [&](std::size_t operand, std::size_t n) -> const Term& {
    Decoding::require(d.operand(operand).terms.size() == length);
    return d.operand(operand).terms[n];
  };
  for (std::size_t n = 0; n < length; ++n) {
    Op op = common;
    op.immediate += s64(n) * bytes_of(type);
    if (address == 1) {
      for (const Slot slot : d.destination(element(0, n), type)) op.dst.push(slot);
    }
    for (const std::size_t operand : {address + 1, address + (swaps ? 2 : 1)}) {
      for (const Slot slot : d.source(element(operand, n), type)) op.src.push(slot);
    }
    d.emit(op);
  }
}

}  // namespace

u8 take_update(Decoding& d) {
  d.take("noftz");
  return u8(d.take_one({"add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec"}));
}

AtomicUpdate update_of(Type type, u8 mode) {
  const Update last = is_half(type) ? Update::max : Update::add;
  return is_float(type) && static_cast<Update>(mode) > last ? nullptr : update_for(type);
}

DecoderTable atomic_instructions() {
  return {{"atom", decode}, {"red", decode}};
}

}  // namespace ptxemu
