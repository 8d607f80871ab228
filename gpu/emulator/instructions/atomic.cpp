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

/// Sources: the address, b, and c, which repeats b unless this is a cas.
template <Space S, class T, T (*Function)(Update, T, T, T)>
void atomic(Warp& warp, const Op& op, Mask active) {
  const Addresses addresses(warp, op);
  const LaneReader<T> b(warp, op.src.begin() + 2);
  const LaneReader<T> c(warp, op.src.begin() + 2 + kWords<T>);
  for_each_lane(active, [&](int lane) {
    std::byte* at = warp.resolve<S>(addresses[lane], sizeof(T), lane, Access::atomic);
    T old;
    std::memcpy(&old, at, sizeof old);
    const T updated = Function(static_cast<Update>(op.mode), old, b[lane], c[lane]);
    std::memcpy(at, &updated, sizeof updated);
    if (op.dst.size != 0) write_lane(warp[op.dst[0]], warp[op.dst[kWords<T> - 1]], lane, old);
  });
}

/// The manual: a float32 sum flushes subnormals in global memory, but not in shared.
template <Space S>
void add_float32(Warp& warp, const Op& op, Mask active) {
  Mask in_shared = S == Space::shared ? active : 0;
  if constexpr (S == Space::generic) {
    const Addresses addresses(warp, op);
    for_each_lane(active, [&](int lane) {
      in_shared |= Mask(addresses[lane] >> 32 << 32 == kSharedWindow) << lane;
    });
  }
  atomic<S, float, add_float<float, false>>(warp, op, in_shared);
  atomic<S, float, add_float<float, true>>(warp, op, active & ~in_shared);
}

template <Space S>
Handler handler_for(Type type) {
  switch (type) {
    case Type::b16: return atomic<S, u16, update_integer<u16>>;
    case Type::b32:
    case Type::u32: return atomic<S, u32, update_integer<u32>>;
    case Type::b64:
    case Type::u64: return atomic<S, u64, update_integer<u64>>;
    case Type::s32: return atomic<S, s32, update_integer<s32>>;
    case Type::s64: return atomic<S, s64, update_integer<s64>>;
    case Type::f32: return add_float32<S>;
    case Type::f64: return atomic<S, double, add_float<double, false>>;
    case Type::f16: return atomic<S, u16, add_halves<F16, u16>>;
    case Type::f16x2: return atomic<S, u32, add_halves<F16, u32>>;
    case Type::bf16: return atomic<S, u16, add_halves<BF16, u16>>;
    case Type::bf16x2: return atomic<S, u32, add_halves<BF16, u32>>;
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
  op.run = in_space(d.add_address(op, address, d.take_space()),
                    [type]<Space S>() { return handler_for<S>(type); });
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
