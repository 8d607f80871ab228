#include "oracle/vector_math.hpp"

#include <hwy/targets.h>

#include "tests/support.hpp"

namespace attncheck::test {
namespace {

constexpr double kGap = 7;

/// With a gap after each row, which must be neither read nor written.
struct Dense {
  Index rows;
  Index columns;
  std::vector<double> values;

  Dense(Index r, Index c, Random& random) : rows(r), columns(c), values(r * (c + 1), kGap) {
    for (Index n = 0; n < r * c; ++n) at(n / c, n % c) = random.normal();
  }
  double& at(Index i, Index j) { return values[i * (columns + 1) + j]; }
  MatrixSpan<const double> in() { return {values.data(), rows, columns, columns + 1}; }
  MatrixSpan<double> out() { return {values.data(), rows, columns, columns + 1}; }
};

void check_product(Product product, Index m, Index n, Index depth) {
  Random random(m, "product");
  const bool adds = product == Product::add_transposed_by;
  const bool by_transposed = product == Product::by_transposed;
  Dense a = adds ? Dense(depth, m, random) : Dense(m, depth, random);
  Dense b = by_transposed ? Dense(n, depth, random) : Dense(depth, n, random);
  Dense before(m, n, random);
  Dense c = before;
  multiply(product, a.in(), b.in(), c.out());

  Index wrong = 0;
  for (Index at = 0; at < m * n; ++at) {
    const auto [i, j] = std::div(at, n);
    long double sum = adds ? before.at(i, j) : 0;
    for (Index k = 0; k < depth; ++k) {
      sum += static_cast<long double>(adds ? a.at(k, i) : a.at(i, k)) *
             (by_transposed ? b.at(j, k) : b.at(k, j));
    }
    wrong += Index(!(std::abs(c.at(i, j) - sum) <= 1e-12) || c.at(i, n) != kGap);
  }
  CHECK(wrong == 0);

  hwy::DisableTargets(HWY_AVX3 | HWY_AVX3_DL);
  multiply(product, a.in(), b.in(), before.out());
  hwy::DisableTargets(0);
  CHECK(before.values == c.values);
}

TEST_CASE("products are right across the edges of tiles and blocks, at either width of vector") {
  for (const Product product :
       {Product::plain, Product::by_transposed, Product::add_transposed_by}) {
    for (const Index m : {1, 6, 11, 131}) {
      for (const Index n : {1, 32, 45, 259}) {
        for (const Index depth : {0, 1, 7, 128, 261}) check_product(product, m, n, depth);
      }
    }
  }
}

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
