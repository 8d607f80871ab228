// mma on 8-bit operands: integers and FP8.
//
// A register of A is an 8x16 matrix: lane 4g + t holds row g, columns 4t to 4t + 3. So a plane,
// read as 128 bytes, is that matrix in row-major order. B's are those of its transpose.

#include <limits>
#include <numeric>

#include "gpu/emulator/float8.hpp"
#include "gpu/emulator/instructions/matrix.hpp"
#include "gpu/emulator/warp.hpp"

namespace ptxemu {
namespace {

constexpr int kBlock = 16;  // the columns of A that one register holds

// The bits of an op's mode. The second type is u8 or e5m2, and the first s8 or e4m3.
constexpr u8 kSecondTypeOfA = 1;
constexpr u8 kSecondTypeOfB = 2;
constexpr u8 kSaturates = 4;

template <class T>
using Lines = std::array<std::array<T, kBlock>, 8>;

template <class Widen>
auto lines_of(const Plane& plane, const Widen& widen) {
  const auto bytes = std::bit_cast<Lines<u8>>(plane);
  Lines<decltype(widen(u8{}))> lines;
  for (std::size_t g = 0; g < 8; ++g) std::ranges::transform(bytes[g], lines[g].begin(), widen);
  return lines;
}

/// Calls add(row, column, m, n) for each block of each element of the product. That is element n,
/// in row-major order, of the upper (m = 0) or lower eight rows. The op's sources are A, B and C.
template <class Widen, class Add>
void for_each_block(Warp& warp, const Op& op, const Widen& widen, const Add& add) {
  const auto blocks = static_cast<std::size_t>(op.immediate / kBlock);
  const auto read = [&](std::size_t source, u8 type) {
    const bool second = (op.mode & type) != 0;
    return lines_of(warp[op.src[source]], [&](u8 byte) { return widen(byte, second); });
  };
  for (std::size_t block = 0; block < blocks; ++block) {
    const auto columns = read(2 * blocks + block, kSecondTypeOfB);
    for (std::size_t m = 0; m < 2; ++m) {
      const auto rows = read(2 * block + m, kSecondTypeOfA);
      for (std::size_t n = 0; n < 64; ++n) add(rows[n / 8], columns[n % 8], m, n);
    }
  }
}

template <class T>
using Sums = std::array<std::array<T, 64>, 2>;

/// Even and odd columns lie in two registers, or in the two halves of one if they have 16 bits.
template <class T, class Convert>
Sums<T> read_sums(Warp& warp, const Op& op, const Convert& convert) {
  const Slot* c = op.src.end() - op.dst.size;
  Sums<T> sums;
  for (std::size_t m = 0; m < 2; ++m) {
    for (std::size_t n = 0; n < 64; ++n) {
      sums[m][n] = convert(op.dst.size == 4 ? warp[c[2 * m + n % 2]][n / 2]
                                            : warp[c[m]][n / 2] >> 16 * (n % 2));
    }
  }
  return sums;
}

template <class T, class Convert>
void write_sums(Warp& warp, const Op& op, const Sums<T>& sums, const Convert& convert) {
  for (std::size_t m = 0; m < 2; ++m) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const u32 even = convert(sums[m][2 * lane]);
      const u32 odd = convert(sums[m][2 * lane + 1]);
      if (op.dst.size == 4) {
        warp[op.dst[2 * m]][lane] = even;
        warp[op.dst[2 * m + 1]][lane] = odd;
      } else {
        warp[op.dst[m]][lane] = even | odd << 16;
      }
    }
  }
}

void integer_mma(Warp& warp, const Op& op, Mask /*active*/) {
  using Limits = std::numeric_limits<s32>;
  auto sums = read_sums<s64>(warp, op, [](u32 word) { return s32(word); });
  for_each_block(
      warp, op, [](u8 byte, bool is_unsigned) { return is_unsigned ? s32{byte} : s32{s8(byte)}; },
      [&](const auto& row, const auto& column, std::size_t m, std::size_t n) {
        sums[m][n] += std::inner_product(row.begin(), row.end(), column.begin(), 0);
      });
  const bool saturates = (op.mode & kSaturates) != 0;
  write_sums(warp, op, sums, [&](s64 sum) {
    return u32(saturates ? std::clamp<s64>(sum, Limits::min(), Limits::max()) : sum);
  });
}

void float8_mma(Warp& warp, const Op& op, Mask /*active*/) {
  const bool half = op.dst.size == 2;
  auto sums = read_sums<float>(
      warp, op, [&](u32 word) { return half ? F16::widen(word) : std::bit_cast<float>(word); });
  for_each_block(
      warp, op,
      [](u8 byte, bool e5m2) {
        return e5m2 ? factor_of(E5M2::widen(byte), E5M2::kMinExponent)
                    : factor_of(E4M3::widen(byte), E4M3::kMinExponent);
      },
      [&](const auto& row, const auto& column, std::size_t m, std::size_t n) {
        sums[m][n] = sum_float8_block(half ? Type::f16 : Type::f32, row, column, sums[m][n]);
      });
  write_sums(warp, op, sums,
             [&](float sum) { return half ? F16::narrow(sum) : std::bit_cast<u32>(sum); });
}

}  // namespace

void decode_byte_mma(Decoding& d, Op op) {
  const std::size_t blocks = 1 + d.take_one({"m16n8k16", "m16n8k32"});
  const Type accumulator = d.take_type();
  const bool integers = accumulator == Type::s32;
  Decoding::require(integers || accumulator == Type::f32 || accumulator == Type::f16);
  for (const u8 second_type : {kSecondTypeOfA, kSecondTypeOfB}) {
    const int type = integers ? d.take_next({"s8", "u8"}) : d.take_next({"e4m3", "e5m2"});
    if (type == 1) op.mode |= second_type;
  }
  Decoding::require(d.take_type() == accumulator);
  if (integers && d.take("satfinite")) op.mode |= kSaturates;

  op.run = integers ? integer_mma : float8_mma;
  op.immediate = static_cast<s64>(blocks * kBlock);
  const std::size_t c_words = bytes_of(accumulator);
  Decoding::require(d.add_destinations(op, 0, Type::b32) == c_words &&
                    d.add_sources(op, 1, Type::b32) == 2 * blocks &&
                    d.add_sources(op, 2, Type::b32) == blocks &&
                    d.add_sources(op, 3, integers ? Type::s32 : Type::f32) == c_words);
  d.emit(op);
}

}  // namespace ptxemu
