#include "oracle/exponential.hpp"

#include <algorithm>
#include <array>

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oracle/exponential.cpp"
#include <hwy/foreach_target.h>
// After it.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace attncheck::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<double> kAll;
constexpr Index kLanes = hn::MaxLanes(kAll);

void exponentiate(std::span<const double> x, double shift, double* to) {
  const auto step = [shift](const double* from, double* out) HWY_ATTR {
    const auto d = hn::LoadU(kAll, from) - hn::Set(kAll, shift);
    const auto lowest = hn::Set(kAll, kLowestExponent);
    // Highway's Exp(NaN) is 0, and its subnormal results are slow.
    const auto e = hn::IfThenZeroElse(d < lowest, hn::Exp(kAll, hn::Max(d, lowest)));
    hn::StoreU(hn::IfThenElse(hn::Eq(d, d), e, d), kAll, out);  // NaN stays
  };
  const Index whole = std::ssize(x) / kLanes * kLanes;
  for (Index n = 0; n < whole; n += kLanes) step(&x[n], to + n);
  std::array<double, kLanes> rest{};
  std::ranges::copy(x.subspan(whole), rest.begin());
  step(rest.data(), rest.data());
  std::copy_n(rest.begin(), std::ssize(x) - whole, to + whole);
}

}  // namespace
}  // namespace attncheck::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace attncheck {

HWY_EXPORT(exponentiate);

void exponentiate(std::span<const double> x, double shift, double* to) {
  HWY_DYNAMIC_DISPATCH(exponentiate)(x, shift, to);
}

}  // namespace attncheck
#endif
