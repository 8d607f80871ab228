// What one rounding, or one sum, can cost under each profile.
// docs/bounds.md derives the bounds that are built from these.
#pragma once

#include <algorithm>
#include <cmath>

#include "oracle/problem.hpp"
#include "oracle/profile.hpp"

namespace attncheck {

/// The relative error of one float32 operation that truncates, as tensor cores do.
inline constexpr double kW = 0x1p-23;

/// The error of a float32 sum of k terms in any order, relative to the sum of their magnitudes.
/// A tensor core cuts each term and then each block of at least four, hence 1.25. The 8 covers the
/// scaling, division and merging that follow a sum.
inline double sum_error(Index terms) {
  return (1.25 * static_cast<double>(terms) + 8) * kW;
}

/// The error of one sum of products.
struct SumError {
  double relative = 0;   // at worst, relative to the sum of the terms' magnitudes
  double underflow = 0;  // at worst, in a 16-bit accumulator
  double variance = 0;   // relative to the sum of the squares of the terms and of the result
};

class Rounding {
 public:
  DType type;
  Profile profile;
  double u;           // the relative error of rounding to nearest
  double eta;         // the absolute error of underflow
  double exp_error;   // an allowance for the relative error of exp()
  double tanh_error;  // and of tanh()
  double prescale;    // the relative error of Q or K, once scaled
  double step;        // u if every step on a score or its gradient is rounded, and otherwise 0
  double weight_u;    // u, for P in the forward pass
  double weight_eta;  // and eta

  /// For attention with no dropout, in one type of 16 bits or more.
  explicit Rounding(DType dtype, Profile admitted = Profile::strict);
  Rounding(const Problem& problem, Profile admitted);

  /// Admits that FP8 inputs are multiplied by their descales and rounded to `type`, which gives
  /// them these relative errors. The constructor leaves that out.
  void admit_dequantising(double of_q, double of_k, double of_v);

  /// Whether the products are of FP8, and P is rounded to that.
  [[nodiscard]] bool has_fp8_products() const { return fp8_products_; }

  /// The most that rounding a value of this size to the type moves it.
  [[nodiscard]] double half_ulp(double size) const {
    return size == 0 ? 0 : std::max(ulp(type, size) / 2, eta);
  }

  /// The bound after a value that is already within `error` of `truth` is rounded to the type.
  [[nodiscard]] double after_rounding(double truth, double error) const {
    return error + half_ulp(std::abs(truth) + error);
  }

  /// The variance after a value that already has this variance is rounded to the type.
  [[nodiscard]] double variance_after_rounding(double truth, double variance) const {
    const double h = half_ulp(std::abs(truth) + std::sqrt(variance));
    return variance + h * h / 3;
  }

  /// The error of a dot product over channels: a score, or an element of dP.
  /// Under FP8, only the `nonzero` terms cost more than float32's error.
  [[nodiscard]] SumError dot(Index channels, Index nonzero = kAllTerms) const;

  /// The error of the sum over keys in P V. `nonzero` is as for dot().
  [[nodiscard]] SumError output_sum(Index keys, Index nonzero = kAllTerms) const;

  /// The error of the sum that gives a gradient, to which each of `heads` adds this many terms.
  [[nodiscard]] SumError gradient_sum(Index terms, Index heads = 1) const;

  /// What underflow can cost a weight in the forward pass, where `sum` is what it is divided by
  /// after it is rounded.
  [[nodiscard]] double weight_floor(double sum) const;

  /// An element of Q or K below this may underflow when it is scaled. It then errs as one of this
  /// size would.
  [[nodiscard]] double operand_floor(double scale) const;

 private:
  static constexpr Index kAllTerms = Index{1} << 62;

  [[nodiscard]] SumError with_fp8_sum(SumError error, Index terms) const;
  [[nodiscard]] bool has_half_accumulators() const;
  [[nodiscard]] SumError sum(Index terms, Index narrow_sums, Index narrow_products = 0) const;

  bool fp8_products_ = false;
  bool descaled_ = false;
  bool rounds_q_ = false;
  double dropout_error_ = 0;  // relative, of 1 / (1 - p)
  double value_error_ = 0;    // relative, of a dequantised V
};

}  // namespace attncheck
