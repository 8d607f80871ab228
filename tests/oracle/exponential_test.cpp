#include "oracle/exponential.hpp"

#include "tests/support.hpp"

namespace attncheck::test {
namespace {

TEST_CASE("exp is within two ulps, exact at 0, and 0 far below") {
  std::vector<double> x(10'001);
  for (std::size_t n = 0; n < x.size(); ++n) x[n] = -699.9 + 0.07 * double(n);
  std::vector<double> y(x.size());
  exponentiate(x, 0, y.data());
  double worst = 0;
  for (std::size_t n = 0; n < x.size(); ++n) {
    worst = std::max(worst, std::abs(y[n] / std::exp(x[n]) - 1));
  }
  CHECK(worst <= 0x1p-51);

  std::array special{3.0, -HUGE_VAL, -1e300, -698.0, double(NAN)};
  exponentiate(special, 3, special.data());
  CHECK(special[0] == 1);
  CHECK(std::ranges::count(special, 0) == 3);
  CHECK(std::isnan(special[4]));
}

}  // namespace
}  // namespace attncheck::test
