// Logic, shifts and bit fields.

#include <algorithm>

#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/instructions/lanewise.hpp"

namespace ptxemu {
namespace {

template <class T>
constexpr u32 kBits = 8 * sizeof(T);

template <class T>
using Unsigned = std::make_unsigned_t<T>;

u64 low_bits(u32 count) {
  return count >= 64 ? ~u64{0} : (u64{1} << count) - 1;
}

struct And {
  template <class T>
  static T apply(T a, T b) {
    return a & b;
  }
};

struct Or {
  template <class T>
  static T apply(T a, T b) {
    return a | b;
  }
};

struct Xor {
  template <class T>
  static T apply(T a, T b) {
    return a ^ b;
  }
};

struct Not {
  template <class T>
  static T apply(T a) {
    return T(~a);
  }
};

struct Cnot {
  template <class T>
  static T apply(T a) {
    return T(a == 0);
  }
};

template <class Family>
Pred on_predicates(Pred a, Pred b) {
  return Pred{Family::apply(u32(is_set(a)), u32(is_set(b)))};
}

Pred not_predicate(Pred a) {
  return pred(!is_set(a));
}

// Shifts past the width are clamped, where the host's would wrap.
struct Shl {
  template <class T>
  static T apply(T a, u32 count) {
    return count < kBits<T> ? T(Unsigned<T>(a) << count) : T{0};
  }
};

struct Shr {
  template <class T>
  static T apply(T a, u32 count) {
    const T shifted = T(a >> std::min(count, kBits<T> - 1));
    return std::is_signed_v<T> || count < kBits<T> ? shifted : T{0};
  }
};

template <bool Left, bool Clamp>
u32 funnel_shift(u32 low, u32 high, u32 count) {
  const u32 n = Clamp ? std::min(count, 32U) : count & 31;
  const u64 both = u64{high} << 32 | low;
  return u32(Left ? both << n >> 32 : both >> n);
}

u32 lop3(u32 a, u32 b, u32 c, u32 table) {
  u32 result = 0;
  for (u32 row = 0; row < 8; ++row) {
    const u32 matches = (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    result |= table >> row & 1 ? matches : 0;
  }
  return result;
}

u32 prmt(u32 a, u32 b, u32 selectors) {
  const u64 bytes = u64{b} << 32 | a;
  u32 result = 0;
  for (u32 i = 0; i < 4; ++i) {
    const u32 selector = selectors >> 4 * i;
    const u32 byte = u32(bytes >> 8 * (selector & 7)) & 0xff;
    result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

/// What each of prmt's other modes selects, for each value of the selector's last two bits.
constexpr std::array<u64, 6> kPermutations{0x6543'5432'4321'3210, 0x0123'7012'6701'5670,
                                           0x3333'2222'1111'0000, 0x3333'3222'3211'3210,
                                           0x3210'2210'1110'0000, 0x3232'1010'3232'1010};

u32 prmt_in_mode(u32 a, u32 b, u32 selector, u64 permutations) {
  return prmt(a, b, u32(permutations >> 16 * (selector & 3)));
}

u32 limited(u32 count, bool clamps) {
  return clamps ? std::min(count, 32U) : count & 31;
}

template <bool Clamp>
u32 bmsk(u32 position, u32 width) {
  return u32(low_bits(limited(width, Clamp)) << limited(position, Clamp));
}

template <class T, bool Clamp>
T szext(T a, u32 width) {
  const u32 spare = 32 - limited(width, Clamp);
  return spare == 32 ? 0 : T(u32(a) << spare) >> spare;
}

/// The position of the n-th set bit from `base`, which counts too: upwards, or down if n < 0.
u32 fns(u32 mask, u32 base, s32 n) {
  s64 left = std::max<s64>(std::abs(s64{n}), 1);
  for (u32 at = base; at < 32; at += n > 0 ? 1 : -1) {
    left -= mask >> at & 1;
    if (left == 0) return at;
    if (n == 0) break;
  }
  return ~u32{0};
}

struct Bfe {
  template <class T>
  static T apply(T a, u32 position, u32 length) {
    position &= 0xff;
    length &= 0xff;
    if (length == 0) return 0;
    // A signed shift repeats the top bit, as the manual asks of a field that runs off the end.
    const u64 field = u64(Shr::apply(a, position)) & low_bits(length);
    const bool negative = std::is_signed_v<T> && (field >> (std::min(length, 64U) - 1) & 1) != 0;
    return T(negative ? field | ~low_bits(length) : field);
  }
};

struct Bfi {
  template <class T>
  static T apply(T field, T base, u32 position, u32 length) {
    const T mask = Shl::apply(T(low_bits(length & 0xff)), position & 0xff);
    return T((base & ~mask) | (Shl::apply(field, position & 0xff) & mask));
  }
};

struct Popc {
  template <class T>
  static u32 apply(T a) {
    return std::popcount(Unsigned<T>(a));
  }
};

struct Clz {
  template <class T>
  static u32 apply(T a) {
    return std::countl_zero(Unsigned<T>(a));
  }
};

struct Brev {
  template <class T>
  static T apply(T a) {
    u64 result = 0;
    for (u32 i = 0; i < kBits<T>; ++i) result = result << 1 | (u64(a) >> i & 1);
    return T(result);
  }
};

template <bool ShiftAmount>
struct Bfind {
  template <class T>
  static u32 apply(T a) {
    const u32 zeros = Clz::apply(std::cmp_less(a, 0) ? T(~a) : a);
    if (zeros == kBits<T>) return ~u32{0};
    return ShiftAmount ? zeros : kBits<T> - 1 - zeros;
  }
};

template <class Family, auto OnPredicates = on_predicates<Family>>
void decode_logic(Decoding& d) {
  d.emit(d.take("pred") ? lanewise<OnPredicates> : for_integer<Family>(d.take_type()));
}

template <auto Function>
void decode_b32(Decoding& d) {
  d.take_one({"b32"});
  d.emit(lanewise<Function>);
}

void decode_shf(Decoding& d) {
  constexpr std::array kForms{
      decode_b32<funnel_shift<false, false>>, decode_b32<funnel_shift<false, true>>,
      decode_b32<funnel_shift<true, false>>, decode_b32<funnel_shift<true, true>>};
  const int left = d.take_one({"r", "l"});
  kForms.at(2 * left + d.take_one({"wrap", "clamp"}))(d);
}

void decode_prmt(Decoding& d) {
  const std::optional<int> mode = d.take_any({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  if (!mode) {
    decode_b32<prmt>(d);
    return;
  }
  d.take_one({"b32"});
  d.expect_operands(4);
  d.emit(lanewise<prmt_in_mode>, d.destination(0, Type::b32),
         {d.source(1, Type::b32), d.source(2, Type::b32), d.source(3, Type::b32),
          d.constant(kPermutations.at(*mode), Type::b64)});
}

void decode_bmsk(Decoding& d) {
  (d.take_one({"wrap", "clamp"}) == 1 ? decode_b32<bmsk<true>> : decode_b32<bmsk<false>>)(d);
}

void decode_szext(Decoding& d) {
  constexpr std::array kForms{lanewise<szext<u32, false>>, lanewise<szext<u32, true>>,
                              lanewise<szext<s32, false>>, lanewise<szext<s32, true>>};
  const int has_sign = d.take_one({"u32", "s32"});
  d.emit(kForms.at(2 * has_sign + d.take_one({"wrap", "clamp"})));
}

void decode_bfind(Decoding& d) {
  (d.take("shiftamt") ? decode_integer<Bfind<true>> : decode_integer<Bfind<false>>)(d);
}

}  // namespace

DecoderTable logic_instructions() {
  return {
      {"and", decode_logic<And>},
      {"or", decode_logic<Or>},
      {"xor", decode_logic<Xor>},
      {"not", decode_logic<Not, not_predicate>},
      {"cnot", decode_integer<Cnot>},
      {"lop3", decode_b32<lop3>},
      {"shl", decode_integer<Shl>},
      {"shr", decode_integer<Shr>},
      {"shf", decode_shf},
      {"prmt", decode_prmt},
      {"bmsk", decode_bmsk},
      {"szext", decode_szext},
      {"fns", decode_b32<fns>},
      {"bfe", decode_integer<Bfe>},
      {"bfi", decode_integer<Bfi>},
      {"popc", decode_integer<Popc>},
      {"clz", decode_integer<Clz>},
      {"brev", decode_integer<Brev>},
      {"bfind", decode_bfind},
  };
}

}  // namespace ptxemu
