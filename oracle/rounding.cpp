#include "oracle/rounding.hpp"

namespace attncheck {
namespace {

// Both operands of a product are cut to TF32's 11 bits.
constexpr double kTf32 = 0x1p-9 + 0x1p-20;

// An A100 rounds an fp16 accumulator after this many products.
constexpr Index kProductsPerRounding = 8;

// The smallest tile after which a gradient is stored in 16 bits: PyTorch's, on the CPU.
constexpr Index kRowsPerStore = 32;

// With an error of e to this power, the bound admits every fp16 number.
constexpr double kBeyondFp16 = 50;

/// The most blocks that a run of terms can touch, wherever it starts.
Index blocks_touched(Index terms, Index block) {
  return std::min(terms, ceil_div(terms, block) + 1);
}

}  // namespace

Rounding::Rounding(DType dtype, Profile admitted)
    : type(dtype),
      profile(admitted),
      u(ulp(dtype, 1) / 2),
      // fp16 keeps its subnormals. The others share float32's, which fast-math flushes.
      eta(dtype == DType::fp16 ? 0x1p-25 : 0x1p-126),
      // 16-bit kernels may use a cubic polynomial; float32 ones get 32 ulps.
      exp_error(dtype == DType::fp32 ? 0x1p-18 : 0x1p-13),
      // 16-bit kernels may use tanh.approx, whose error is 2^-11.
      tanh_error(exp_error + (dtype == DType::fp32 ? 0 : 0x1p-11)),
      prescale(admitted >= Profile::relaxed ? u : 0) {}

// Tensor cores have them for fp16 operands alone.
bool Rounding::has_half_accumulators() const {
  return profile == Profile::half && type == DType::fp16;
}

SumError Rounding::sum(Index terms, Index narrow_sums, Index narrow_products) const {
  const double tf32 = type == DType::fp32 && profile >= Profile::relaxed ? kTf32 : 0;
  if (type == DType::fp32) narrow_sums = 0;
  const auto n = static_cast<double>(narrow_sums + narrow_products);
  // The errors of n sums rounded to nearest stay within n u, however large that is (Jeannerod and
  // Rump, 2013). Those of products compound.
  const double growth = std::exp(std::min(double(narrow_products) * u, kBeyondFp16));
  const double narrow = (1 + double(narrow_sums) * u) * growth - 1;
  const double wide = sum_error(terms) * (1 + tf32) + tf32;
  // Truncation leans one way, so its errors add up, and not their squares.
  const double drift = static_cast<double>(terms + 8) * kW / 2;
  // A partial sum's square is about the mean of the result's square and the terms' squares.
  return {.relative = wide * (1 + narrow) + narrow,
          .underflow = narrow / u * eta,
          .variance = drift * drift + (tf32 * tf32 + n * u * u) / 6};
}

SumError Rounding::dot(Index channels) const {
  return sum(channels,
             has_half_accumulators() ? blocks_touched(channels, kProductsPerRounding) : 0);
}

SumError Rounding::output_sum(Index keys) const {
  const auto partial = Index(profile >= Profile::relaxed);
  if (!has_half_accumulators()) return sum(keys, partial);
  // Every tile of 16 keys may also rescale the accumulator, by a factor that is rounded itself.
  return sum(keys, partial + blocks_touched(keys, kProductsPerRounding),
             2 * blocks_touched(keys, 16));
}

SumError Rounding::gradient_sum(Index terms, Index heads) const {
  if (profile < Profile::loose) return sum(terms * heads, 0);
  const Index block = has_half_accumulators() ? kProductsPerRounding : kRowsPerStore;
  // An atomic add rounds its operand too, which costs one more rounding over all the shares.
  return sum(terms * heads, heads * blocks_touched(terms, block) + 1);
}

// Beyond strict, P may be divided first.
double Rounding::weight_floor(double sum) const {
  return eta / (profile == Profile::strict ? sum : std::min(sum, 1.0));
}

double Rounding::operand_floor(double scale) const {
  return prescale == 0 || scale == 0 ? 0 : eta / u / std::abs(scale);
}

}  // namespace attncheck
