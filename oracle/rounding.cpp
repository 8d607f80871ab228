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

// The FP8 tensor cores of Ada and Hopper add 16 or 32 products at a time, and cut each of them, the
// accumulator and the result to 13 bits after the point.
constexpr double kFp8Cut = 0x1p-13;
constexpr Index kFp8Depth = 16;

// Half of E4M3's least subnormal number. P may have that type beside E5M2 inputs too.
constexpr double kFp8Eta = 0x1p-10;

/// A sum whose terms each have a further relative error.
SumError with_factor(SumError error, double of_factor) {
  error.relative += of_factor * (1 + error.relative);
  error.variance += of_factor * of_factor / 3;
  return error;
}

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
      // Eager attention rounds it, and its product with the cap.
      tanh_error(exp_error + (dtype == DType::fp32 ? 0 : 0x1p-11) +
                 (admitted == Profile::eager ? 2 * u : 0)),
      prescale(admitted >= Profile::relaxed ? u : 0),
      step(admitted == Profile::eager ? u : 0),
      weight_u(u),
      weight_eta(eta) {}

Rounding::Rounding(const Problem& problem, Profile admitted)
    : Rounding(problem.has_wide_q() && admitted != Profile::strict ? problem.kv_type()
                                                                   : problem.output_type(),
               admitted) {
  // A float32 Q may be rounded before it is scaled, and again after.
  rounds_q_ = problem.has_wide_q() && admitted != Profile::strict;
  if (rounds_q_) prescale = (1 + u) * (1 + u) - 1;
  descaled_ = has_operand(problem, Operand::v_descale);
  // p is a float32, and so are 1 - p, its reciprocal and the product with that.
  // Eager attention rounds those last two to the type.
  if (problem.dropout > 0) dropout_error_ = 2 * kW / (1 - problem.dropout) + 2 * step;
  if (is_fp8(problem.dtype)) {
    fp8_products_ = true;
    weight_u = ulp(problem.dtype, 1) / 2;
    weight_eta = kFp8Eta;
  } else if (problem.is_merge() && admitted == Profile::strict) {
    const Rounding wide(DType::fp32);
    weight_u = wide.u;
    weight_eta = wide.eta;
  }
}

void Rounding::admit_dequantising(double of_q, double of_k, double of_v) {
  prescale = (1 + prescale) * (1 + of_q) * (1 + of_k) - 1;
  value_error_ = of_v;
}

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
  return with_factor({.relative = wide * (1 + narrow) + narrow,
                      .underflow = narrow / u * eta,
                      .variance = drift * drift + (tf32 * tf32 + n * u * u) / 6},
                     dropout_error_);
}

SumError Rounding::with_fp8_sum(SumError error, Index terms) const {
  if (!fp8_products_) return error;
  const auto blocks = double(blocks_touched(terms, kFp8Depth));
  error.relative += (double(terms) + 2 * blocks) * kFp8Cut * (1 + error.relative);
  error.variance += std::pow(blocks * kFp8Cut, 2);
  return error;
}

SumError Rounding::dot(Index channels, Index nonzero) const {
  const Index narrow = has_half_accumulators() ? blocks_touched(channels, kProductsPerRounding) : 0;
  return with_fp8_sum(sum(channels, narrow), std::min(channels, nonzero));
}

SumError Rounding::output_sum(Index keys, Index nonzero) const {
  // V's descale may be applied to an O that has been rounded already.
  Index sums = Index(profile >= Profile::relaxed) + Index(descaled_);
  Index products = 0;
  if (has_half_accumulators()) {
    sums += blocks_touched(keys, kProductsPerRounding);
    // Every tile of 16 keys may also rescale the accumulator, by a factor that is rounded itself.
    products = 2 * blocks_touched(keys, 16);
  }
  return with_factor(with_fp8_sum(sum(keys, sums, products), std::min(keys, nonzero)),
                     value_error_);
}

SumError Rounding::gradient_sum(Index terms, Index heads) const {
  if (!admits(profile, Profile::loose)) return sum(terms * heads, 0);
  const Index block = has_half_accumulators() ? kProductsPerRounding : kRowsPerStore;
  // An atomic add rounds its operand too, which costs one more rounding over all the shares.
  return sum(terms * heads, heads * blocks_touched(terms, block) + 1);
}

// Beyond strict, P may be divided first.
double Rounding::weight_floor(double sum) const {
  return weight_eta / (profile == Profile::strict ? sum : std::min(sum, 1.0));
}

double Rounding::operand_floor(double scale) const {
  return prescale == 0 || scale == 0
             ? 0
             : eta / u /
                   (descaled_ || rounds_q_ ? std::min(std::abs(scale), 1.0) : std::abs(scale));
}

}  // namespace attncheck
