#include "gate/judge/statistics.hpp"

#include <fmt/format.h>

#include "oracle/rounding.hpp"

namespace attncheck {
namespace {

// A normal error passes this once in 10^15 elements.
constexpr double kMostZ = 8;

// Truncating instead of rounding gives a slope of about -0.7 roundoffs.
constexpr double kMostBias = 0.25;
constexpr double kStandardErrors = 6;

/// Sums of products of z, the error over its deviation, and t, the true value over that deviation.
struct Moments {
  double zz = 0;
  double zt = 0;
  double tt = 0;
};

struct Errors {
  std::vector<Moments> rows;
  Moments total;
  Index count = 0;
  double max_z = 0;
  double max_t = 0;
  Position worst;

  Errors(const Truth& truth, const Tensor& got) {
    truth.for_each_used_row([&](const Position& row) {
      Moments& m = rows.emplace_back();
      truth.for_each_z(row, got, [&](Index column, double z, double t) {
        m = {m.zz + z * z, m.zt + z * t, m.tt + t * t};
        ++count;
        max_t = std::max(max_t, std::abs(t));
        if (std::abs(z) <= max_z) return;
        max_z = std::abs(z);
        worst = {row.batch, row.head, row.row, column};
      });
      total = {total.zz + m.zz, total.zt + m.zt, total.tt + m.tt};
    });
  }

  [[nodiscard]] double slope() const { return total.tt > 0 ? total.zt / total.tt : 0; }

  /// The standard error of the slope, taking each row as one observation.
  [[nodiscard]] double slope_error() const {
    double sum = 0;
    for (const Moments& m : rows) sum += std::pow(m.zt - slope() * m.tt, 2);
    return total.tt > 0 ? std::sqrt(sum) / total.tt : HUGE_VAL;
  }
};

/// Beyond strict, a scaled operand may lean one way. In float32, truncation is allowed.
double slope_limit(const Truth& truth, const Rounding& type, const Errors& errors) {
  if (type.profile != Profile::strict || type.type == DType::fp32) return HUGE_VAL;
  const double truncated_sums = double(truth.other_length() * truth.problem.group()) * kW / 2;
  return kMostBias * type.u + truncated_sums + kStandardErrors * errors.slope_error();
}

}  // namespace

void test_statistics(const Truth& truth, Profile profile, Index other_rows, const Tensor& got,
                     TensorResult& tensor, std::vector<Finding>& findings) {
  const Errors errors(truth, got);
  if (errors.count == 0) return;
  const Rounding type(truth.problem, profile);
  const auto count = static_cast<double>(errors.count);
  const Statistics s{errors.max_z, std::sqrt(errors.total.zz / count), errors.slope() / type.u};
  tensor.statistics = s;

  const Index rows = std::min(std::ssize(errors.rows), other_rows);
  const double most_rms = rows < kLeastRows ? HUGE_VAL : 1 + 3 / std::sqrt(double(rows));
  const double most_slope = rows < kLeastRows ? HUGE_VAL : slope_limit(truth, type, errors);
  tensor.resolution = std::min({tensor.resolution, kMostZ / errors.max_t,
                                most_rms / std::sqrt(errors.total.tt / count), most_slope});

  const auto fail = [&](Index elements, const std::string& message) {
    findings.push_back({Check::statistical, std::string(symbol_of(truth.output)), elements,
                        "inside its bound, but " + message});
  };
  if (s.max_z > kMostZ) {
    const Position& at = errors.worst;
    fail(0, fmt::format("{:.1f} standard deviations off at {}: got {:.6g}, true {:.6g}, allowed "
                        "±{:.3g}",
                        s.max_z, position_text(truth.problem.in_whole(at)), got[at],
                        truth.values[at], kMostZ * truth.deviations[at]));
  } else if (s.rms_z > most_rms) {
    fail(errors.count,
         fmt::format("the RMS error of {} elements is {:.2f} times what rounding gives; allowed "
                     "{:.2f}",
                     errors.count, s.rms_z, most_rms));
  } else if (std::abs(errors.slope()) > most_slope) {
    fail(errors.count, fmt::format("{} elements are {:.2g}% too {} on average; allowed {:.2g}%",
                                   errors.count, 100 * std::abs(errors.slope()),
                                   s.bias > 0 ? "large" : "small", 100 * most_slope));
  }
}

}  // namespace attncheck
