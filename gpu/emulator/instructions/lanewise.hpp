// Turns a function of one lane's values into a handler for a warp. The loop has a fixed length and
// no branch on the mask, so the compiler gives it vector instructions. Inactive lanes are computed
// and then discarded: a lane function must be defined for every input.
#pragma once

#include <bit>
#include <type_traits>
#include <utility>

#include "gpu/emulator/decode/decoding.hpp"
#include "gpu/emulator/warp.hpp"

namespace ptxemu {

/// A predicate as a lane holds it. A bool would not vectorise beside 32-bit values.
enum class Pred : u32 { no, yes };  // NOLINT(performance-enum-size)

inline Pred pred(bool value) {
  return value ? Pred::yes : Pred::no;
}
inline bool is_set(Pred p) {
  return p != Pred::no;
}

template <class T>
constexpr Type type_of() {
  constexpr int kRank = std::countr_zero(sizeof(T));
  if constexpr (std::is_same_v<T, Pred>) return Type::pred;
  if constexpr (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Type::f32 : Type::f64;
  return static_cast<Type>(static_cast<int>(std::is_signed_v<T> ? Type::s8 : Type::u8) + kRank);
}

template <class T>
inline constexpr std::size_t kWords = (sizeof(T) + 3) / 4;

/// Reads one value of each lane from consecutive entries of a slot list.
template <class T>
class LaneReader {
 public:
  LaneReader(Warp& warp, const Slot* slots)
      : low_(warp[slots[0]].data()), high_(warp[slots[kWords<T> - 1]].data()) {}

  T operator[](int lane) const {
    if constexpr (sizeof(T) == 8) {
      return std::bit_cast<T>(u64{high_[lane]} << 32 | low_[lane]);
    } else if constexpr (std::is_same_v<T, float>) {
      return std::bit_cast<float>(low_[lane]);
    } else {
      return static_cast<T>(low_[lane]);
    }
  }

 private:
  const u32* low_;
  const u32* high_;
};

/// Narrow integers are extended to the word, by their sign if they have one.
template <class T>
void write_lane(Plane& low, Plane& high, int lane, T value) {
  if constexpr (sizeof(T) == 8) {
    low[lane] = static_cast<u32>(std::bit_cast<u64>(value));
    high[lane] = static_cast<u32>(std::bit_cast<u64>(value) >> 32);
  } else if constexpr (std::is_same_v<T, float>) {
    low[lane] = std::bit_cast<u32>(value);
  } else {
    low[lane] = static_cast<u32>(value);  // NOLINT(bugprone-signed-char-misuse)
  }
}

template <auto Function>
struct LaneLoop;

template <class Result, class... Args, Result (*Function)(Args...)>
struct LaneLoop<Function> {
  static constexpr std::size_t first_word(std::size_t argument) {
    constexpr std::array kSizes{kWords<Args>...};
    std::size_t first = 0;
    for (std::size_t i = 0; i < argument; ++i) first += kSizes.at(i);
    return first;
  }

  [[gnu::flatten]] static void loop(Warp& warp, const Op& op, Mask active,
                                    LaneReader<Args>... sources) {
    Plane low;
    Plane high;
    for (int lane = 0; lane < kLanes; ++lane) {
      write_lane(low, high, lane, Function(sources[lane]...));
    }
    assign(warp[op.dst[0]], low, active);
    if constexpr (kWords<Result> == 2) assign(warp[op.dst[1]], high, active);
  }

  static void run(Warp& warp, const Op& op, Mask active) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      loop(warp, op, active, LaneReader<Args>(warp, op.src.begin() + first_word(I))...);
    }(std::index_sequence_for<Args...>{});
  }

  static constexpr Lanewise kDescription{
      run, type_of<Result>(), {type_of<Args>()...}, sizeof...(Args)};
};

template <auto Function>
inline constexpr const Lanewise& lanewise = LaneLoop<Function>::kDescription;

/// Family::apply<T> for the C++ type of an integer or bit type of 16 bits or more.
template <class Family>
Lanewise for_integer(Type type) {
  switch (type) {
    case Type::b16:
    case Type::u16: return lanewise<&Family::template apply<u16>>;
    case Type::b32:
    case Type::u32: return lanewise<&Family::template apply<u32>>;
    case Type::b64:
    case Type::u64: return lanewise<&Family::template apply<u64>>;
    case Type::s16: return lanewise<&Family::template apply<s16>>;
    case Type::s32: return lanewise<&Family::template apply<s32>>;
    case Type::s64: return lanewise<&Family::template apply<s64>>;
    default: Decoding::reject();
  }
}

/// The decoder of an instruction with one integer type and no other modifier.
template <class Family>
void decode_integer(Decoding& d) {
  d.emit(for_integer<Family>(d.take_type()));
}

}  // namespace ptxemu
