#include "gate/judge/residual.hpp"

namespace attncheck {
namespace {

// A wrong value is rounded too. As shares of the largest predicted error in its row: a typical
// difference between two kernels with the same fault, and the largest.
constexpr double kTypicalShare = 0.015;
constexpr double kLargestShare = 0.15;

double square(double x) {
  return x * x;
}

}  // namespace

void Residual::add(const Truth& truth, const Position& row, const Tensor& seen,
                   const Tensor& predicted) {
  const auto of = [&](const Tensor& tensor) { return tensor.row(row.batch, row.head, row.row); };
  const auto y = of(seen);
  const auto x = of(predicted);
  const auto t = of(truth.values);
  const auto bound = of(truth.bounds);
  const auto sigma = of(truth.deviations);

  double largest = 0;
  for (std::size_t d = 0; d < x.size(); ++d) {
    if (!std::isfinite(x[d])) continue;
    largest = std::max(largest, std::abs(x[d] - (std::isfinite(t[d]) ? t[d] : 0)));
  }
  for (std::size_t d = 0; d < x.size(); ++d) {
    ++count_;
    if (y[d] == t[d] && x[d] == t[d]) continue;
    if (!std::isfinite(y[d]) || !std::isfinite(x[d])) {
      // Whether an overflow ends as an infinity or as NaN depends on the order of a sum.
      const bool alike =
          !std::isfinite(y[d]) && !std::isfinite(x[d]) && y[d] != t[d] && x[d] != t[d];
      (alike ? to_truth_ : to_predicted_) = HUGE_VAL;
      continue;
    }
    // Without a bound, only a gross difference counts.
    const double own = std::isinf(bound[d]) ? std::abs(t[d]) / 4 + largest / 4 : sigma[d];
    const double unit = own + kTypicalShare * largest;
    if (std::abs(y[d] - x[d]) > 2 * bound[d] + kLargestShare * largest) to_predicted_ = HUGE_VAL;
    if (y[d] != x[d]) to_predicted_ += square((y[d] - x[d]) / unit);
    if (y[d] != t[d]) to_truth_ += square((y[d] - t[d]) / unit);
  }
}

double Residual::distance() const {
  return count_ > 0 ? std::sqrt(to_predicted_ / count_) : 0;
}

double Residual::error() const {
  return count_ > 0 ? std::sqrt(to_truth_ / count_) : 0;
}

}  // namespace attncheck
