#include "gpu/emulator/async/product.hpp"

#include <algorithm>
#include <cstring>

#include "gpu/emulator/async/tensor_map.hpp"
#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/float8.hpp"
#include "gpu/emulator/instructions/matrix.hpp"

namespace ptxemu {
namespace {

constexpr std::size_t kDepth = 32;  // of 8-bit values
constexpr std::size_t kMostColumns = 256;

template <class T>
using Line = std::array<T, kMostColumns>;

/// A warp's accumulators with 32 bits each, as MmaOperands has them for each tile of 8 columns.
using Sums = std::span<Plane* const>;

void multiply_words(const ProductForm& form, const std::array<Plane, 4>& a,
                    std::span<const Plane> b, Sums sums) {
  MmaOperands operands;
  operands.input = std::array{Type::f16, Type::bf16, Type::tf32}.at(static_cast<u8>(form.a));
  operands.accumulator = form.accumulator;
  operands.a = {{{a.data(), &a[1]}, {&a[2], &a[3]}}};
  for (std::size_t tile = 0; tile < form.tiles; ++tile) {
    operands.b = {&b[2 * tile], &b[2 * tile + 1]};
    for (std::size_t n = 0; n < 4; ++n) operands.c[n] = operands.d[n] = sums[4 * tile + n];
    multiply_accumulate(kH100, operands);
  }
}

u8 byte_in(const Plane& matrix, std::size_t row, std::size_t column) {
  return u8(matrix[4 * row + column / 4] >> 8 * (column % 4));
}

/// Calls add(row of A, sums) for each of a warp's 16 rows, with that row's sums side by side.
template <class Add>
void for_each_row(const std::array<Plane, 4>& a, Sums sums, const Add& add) {
  for (std::size_t row = 0; row < 16; ++row) {
    std::array<u8, kDepth> bytes{};
    for (std::size_t k = 0; k < kDepth; ++k) {
      bytes[k] = byte_in(a[k / 16 * 2 + row / 8], row % 8, k % 16);
    }
    const auto sum = [&](std::size_t n) -> u32& {
      return (*sums[n / 8 * 4 + row / 8 * 2 + n % 2])[row % 8 * 4 + n % 8 / 2];
    };
    Line<u32> line;
    for (std::size_t n = 0; n < 2 * sums.size(); ++n) line[n] = sum(n);
    add(bytes, std::span(line).first(2 * sums.size()));
    for (std::size_t n = 0; n < 2 * sums.size(); ++n) sum(n) = line[n];
  }
}

u8 byte_of_b(std::span<const Plane> b, std::size_t k, std::size_t n) {
  return byte_in(b[n / 8 * 2 + k / 16], n % 8, k % 16);
}

void multiply_integers(const ProductForm& form, const std::array<Plane, 4>& a,
                       std::span<const Plane> b, Sums sums) {
  const auto widen = [](u8 byte, Element type) {
    return type == Element::u8 ? s32{byte} : s32{s8(byte)};
  };
  for_each_row(a, sums, [&](const std::array<u8, kDepth>& row, std::span<u32> line) {
    for (std::size_t n = 0; n < line.size(); ++n) {
      s64 sum = s32(line[n]);
      for (std::size_t k = 0; k < kDepth; ++k) {
        sum += s64{widen(row[k], form.a)} * widen(byte_of_b(b, k, n), form.b);
      }
      line[n] = u32(form.negates_or_saturates ? std::clamp<s64>(sum, INT32_MIN, INT32_MAX) : sum);
    }
  });
}

/// sum_float8_block() over all 32 products, for many columns at once.
class Float8Product {
 public:
  Float8Product(const ProductForm& form, std::span<const Plane> b) : form_(form) {
    for (std::size_t k = 0; k < kDepth; ++k) {
      for (std::size_t n = 0; n < 4 * b.size(); ++n) {
        const Factor& factor = factors_of(form.b)[byte_of_b(b, k, n)];
        values_[k][n] = factor.value;
        exponents_[k][n] = s16(factor.exponent);
      }
    }
  }

  void operator()(const std::array<u8, kDepth>& row, std::span<u32> sums) const {
    std::array<Factor, kDepth> a{};
    std::ranges::transform(row, a.begin(), [&](u8 byte) { return factors_of(form_.a)[byte]; });
    const Line<s16> e = alignments(a, sums);
    Line<float> scales;
    Line<s32> units;
    for (std::size_t n = 0; n < sums.size(); ++n) {
      scales[n] = power_of_two(kFractionBits - e[n]);
      units[n] = fits(e[n]) ? s32(std::bit_cast<float>(sums[n]) * scales[n]) : 0;
    }
    if (std::all_of(e.begin(), e.begin() + std::ssize(sums), fits)) {
      for (std::size_t k = 0; k < kDepth; ++k) {
        for (std::size_t n = 0; n < sums.size(); ++n) {
          units[n] += s32(a[k].value * values_[k][n] * scales[n]);
        }
      }
      for (std::size_t n = 0; n < sums.size(); ++n) {
        sums[n] = rounded(float(units[n]) * power_of_two(e[n] - kFractionBits));
      }
    } else {
      for (std::size_t n = 0; n < sums.size(); ++n) sums[n] = plain_sum(a, n, sums[n]);
    }
  }

 private:
  static constexpr int kFractionBits = 13;
  static constexpr int kNotFinite = 4000;        // wins every maximum, even beside a zero
  static constexpr int kBelowAllProducts = -64;  // stands for the exponent of a sum of 0

  static bool fits(int exponent) { return std::abs(exponent) <= 96; }
  static float power_of_two(int e) { return std::bit_cast<float>(u32(e + 127) << 23); }

  template <class Format>
  static std::array<Factor, 256> table() {
    std::array<Factor, 256> all{};
    for (u32 byte = 0; byte < all.size(); ++byte) {
      all[byte] = factor_of(Format::widen(byte), Format::kMinExponent);
      if (!std::isfinite(all[byte].value)) all[byte].exponent = kNotFinite;
    }
    return all;
  }

  static const std::array<Factor, 256>& factors_of(Element type) {
    static const std::array kTables{table<E4M3>(), table<E5M2>()};
    return kTables[type == Element::e5m2 ? 1 : 0];
  }

  [[nodiscard]] Line<s16> alignments(const std::array<Factor, kDepth>& a,
                                     std::span<const u32> sums) const {
    const int lowest = form_.accumulator == Type::f16 ? F16::kMinExponent : BF16::kMinExponent;
    Line<s16> e;
    for (std::size_t n = 0; n < sums.size(); ++n) {
      e[n] = s16(sums[n] << 1 == 0 ? kBelowAllProducts
                                   : std::max(int(sums[n] >> 23 & 0xff) - 127, lowest));
    }
    for (std::size_t k = 0; k < kDepth; ++k) {
      const auto of_a = s16(a[k].exponent);
      for (std::size_t n = 0; n < sums.size(); ++n) {
        e[n] = std::max(e[n], s16(of_a + exponents_[k][n]));
      }
    }
    return e;
  }

  [[nodiscard]] u32 rounded(float exact) const {
    return form_.accumulator == Type::f16
               ? std::bit_cast<u32>(F16::widen(F16::narrow(exact)))
               : std::bit_cast<u32>(exact) & ~u32{0} << (23 - kFractionBits);
  }

  [[nodiscard]] u32 plain_sum(std::array<Factor, kDepth> a, std::size_t n, u32 c) const {
    std::array<Factor, kDepth> b{};
    for (std::size_t k = 0; k < kDepth; ++k) {
      b[k] = {values_[k][n], exponents_[k][n] == kNotFinite ? 0 : exponents_[k][n]};
      if (a[k].exponent == kNotFinite) a[k].exponent = 0;
    }
    return std::bit_cast<u32>(sum_float8_block(form_.accumulator, a, b, std::bit_cast<float>(c)));
  }

  const ProductForm& form_;
  std::array<Line<float>, kDepth> values_;
  std::array<Line<s16>, kDepth> exponents_;
};

std::array<Plane, 4> signed_a(const ProductForm& form, std::array<Plane, 4> a) {
  if (!form.negates_or_saturates || form.accumulator == Type::s32) return a;
  u32 signs = form.a == Element::tf32 ? 0x80000000 : 0x80008000;
  if (form.a > Element::tf32) signs = 0x80808080;
  for (Plane& plane : a) {
    for (u32& word : plane) word ^= signs;
  }
  return a;
}

/// A register of a float16 accumulator has two columns, which are taken apart for the sum.
template <class Add>
void with_wide_sums(const ProductForm& form, const ProductPart& part, const Add& add) {
  if (!part.adds) {
    for (Plane* plane : part.d) plane->fill(0);
  }
  if (form.accumulator != Type::f16) {
    add(part.d);
    return;
  }
  std::vector<Plane> wide(2 * part.d.size());
  std::vector<Plane*> sums;
  for (std::size_t n = 0; n < wide.size(); ++n) {
    sums.push_back(&wide[n]);
    std::ranges::transform(*part.d[n / 2], wide[n].begin(), [n](u32 pair) {
      return std::bit_cast<u32>(F16::widen(pair >> 16 * (n % 2)));
    });
  }
  add(sums);
  const auto narrow = [](u32 sum) { return F16::narrow(std::bit_cast<float>(sum)); };
  for (std::size_t n = 0; n < part.d.size(); ++n) {
    std::ranges::transform(wide[2 * n], wide[2 * n + 1], part.d[n]->begin(),
                           [&](u32 low, u32 high) { return narrow(low) | narrow(high) << 16; });
  }
}

}  // namespace

std::vector<u64> core_matrix_rows(u64 descriptor, u32 count, bool is_transposed) {
  const auto field = [&](int bit) { return u32(descriptor >> bit & 0x3fff) * kPieceBytes; };
  const u32 width = std::array<u32, 4>{16, 128, 64, 32}.at(descriptor >> 62);
  if ((descriptor >> 49 & 7) != 0 && width != kPieceBytes) {
    throw Unmodelled("a wgmma descriptor with a base offset");
  }
  const u32 leading = field(16);
  const u32 stride = field(32);
  const auto corner = [&](u32 outer, u32 step) {
    if (width == kPieceBytes) return outer * stride + step * leading;
    const u32 bytes = outer * kPieceBytes;
    return is_transposed ? bytes / width * leading + bytes % width + step * stride
                         : outer * stride + step * kPieceBytes;
  };
  std::vector<u64> rows(std::size_t{count} * 2 * 8);
  for (u32 matrix = 0; matrix < 2 * count; ++matrix) {
    const u32 first = field(0) + corner(matrix / 2, matrix % 2);
    for (u32 row = 0; row < 8; ++row) rows[8 * matrix + row] = swizzled(first + row * width, width);
  }
  return rows;
}

Plane core_matrix(std::span<const std::byte> shared, std::span<const u64> rows,
                  bool is_transposed) {
  Plane matrix;
  for (std::size_t row = 0; row < 8; ++row) {
    std::memcpy(&matrix[4 * row], &shared[rows[row]], kPieceBytes);
  }
  if (is_transposed) transpose_halves(matrix);
  return matrix;
}

void multiply(const ProductForm& form, std::span<const Plane> b,
              std::span<const ProductPart> parts) {
  std::optional<Float8Product> of_float8;
  if (form.a == Element::e4m3 || form.a == Element::e5m2) of_float8.emplace(form, b);
  for (const ProductPart& part : parts) {
    const std::array<Plane, 4> a = signed_a(form, part.a);
    with_wide_sums(form, part, [&](Sums sums) {
      if (of_float8) {
        for_each_row(a, sums, *of_float8);
      } else if (form.accumulator == Type::s32) {
        multiply_integers(form, a, b, sums);
      } else {
        multiply_words(form, a, b, sums);
      }
    });
  }
}

}  // namespace ptxemu
