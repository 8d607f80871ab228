// Part of the stand-in for PyTorch's C++ headers: arithmetic on tensors, of the kind that launchers
// do around their kernels. It is done on the host in float64, and each result is rounded once.
#pragma once

#include <cmath>

#include "factories.h"

// NOLINTBEGIN(readability-identifier-naming): PyTorch's names
namespace at {
namespace detail {

/// As in PyTorch, a tensor with no axes counts only if it makes the result a float.
inline ScalarType result_type(const Tensor& a, const Tensor& b) {
  if (a.is_floating_point() != b.is_floating_point()) {
    const Tensor& of_floats = a.is_floating_point() ? a : b;
    return of_floats.dim() == 0 && of_floats.dtype() == kDouble ? kFloat : of_floats.dtype();
  }
  if ((a.dim() == 0) != (b.dim() == 0)) return a.dim() == 0 ? b.dtype() : a.dtype();
  if (a.dtype() != b.dtype() && a.element_size() == b.element_size()) {
    return a.is_floating_point() ? kFloat : kInt;
  }
  return a.element_size() > b.element_size() ? a.dtype() : b.dtype();
}

inline Tensor combine(const Tensor& a, const Tensor& b, double (*function)(double, double),
                      bool needs_floats = false) {
  IntArrayRef sizes = a.dim() > b.dim() ? a.sizes() : b.sizes();
  for (std::int64_t n = 1; n <= std::min(a.dim(), b.dim()); ++n) {
    sizes[sizes.size() - n] = a.size(-n) == 1 ? b.size(-n) : a.size(-n);
  }
  std::vector<double> values = a.expand(sizes).values();
  const std::vector<double> others = b.expand(sizes).values();
  std::transform(values.begin(), values.end(), others.begin(), values.begin(), function);
  const ScalarType type = result_type(a, b);
  return empty(sizes, (a.is_cuda() ? a : b)
                          .options()
                          .dtype(needs_floats && !isFloatingType(type) ? kFloat : type))
      .set_values(values);
}

inline Tensor apply(const Tensor& a, double (*function)(double), bool needs_floats) {
  std::vector<double> values = a.values();
  for (double& x : values) x = function(x);
  return empty_like(a, needs_floats && !a.is_floating_point() ? kFloat : a.dtype())
      .set_values(values);
}

/// With no axes, it reduces over all of them.
inline Tensor reduce(const Tensor& a, const IntArrayRef& axes, bool keep, ScalarType type,
                     double (*function)(const double*, const double*)) {
  IntArrayRef order;
  IntArrayRef reduced;
  IntArrayRef sizes;
  for (std::int64_t axis = 0; axis < a.dim(); ++axis) {
    const bool goes = axes.empty() || std::any_of(axes.begin(), axes.end(), [&](std::int64_t n) {
                        return std::int64_t(a.wrap(n)) == axis;
                      });
    (goes ? reduced : order).push_back(axis);
    if (keep || !goes) sizes.push_back(goes ? 1 : a.size(axis));
  }
  order.insert(order.end(), reduced.begin(), reduced.end());
  const std::vector<double> values = a.permute(order).values();
  std::vector<double> results(product(sizes));
  const double* next = values.data();
  for (double& result : results) {
    const double* const first = std::exchange(next, next + values.size() / results.size());
    result = function(first, next);
  }
  return empty(sizes, a.options().dtype(type)).set_values(results);
}

}  // namespace detail

// Each is a member, a member that works in place, and a function.
#define ATTNCHECK_BINARY(name, expression, needs_floats)                            \
  inline Tensor Tensor::name(const Operand& other) const {                          \
    return detail::combine(                                                         \
        *this, other, [](double x, double y) { return expression; }, needs_floats); \
  }                                                                                 \
  inline Tensor Tensor::name##_(const Operand& other) const {                       \
    return copy_(name(other));                                                      \
  }                                                                                 \
  inline Tensor name(const Operand& a, const Operand& b) {                          \
    return a.name(b);                                                               \
  }
#define ATTNCHECK_UNARY(name, expression, needs_floats)                             \
  inline Tensor Tensor::name() const {                                              \
    return detail::apply(*this, [](double x) { return expression; }, needs_floats); \
  }                                                                                 \
  inline Tensor Tensor::name##_() const {                                           \
    return copy_(name());                                                           \
  }                                                                                 \
  inline Tensor name(const Tensor& a) {                                             \
    return a.name();                                                                \
  }
ATTNCHECK_EACH_BINARY(ATTNCHECK_BINARY)
ATTNCHECK_EACH_UNARY(ATTNCHECK_UNARY)
#undef ATTNCHECK_BINARY
#undef ATTNCHECK_UNARY

// A number is never converted to a tensor here unless the other operand is one.
#define ATTNCHECK_OPERATOR(sign, name)                                  \
  inline Tensor operator sign(const Tensor& a, const Operand& b) {      \
    return a.name(b);                                                   \
  }                                                                     \
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>> \
  Tensor operator sign(T a, const Tensor& b) {                          \
    return name(a, b);                                                  \
  }                                                                     \
  inline Tensor operator sign## = (const Tensor& a, const Operand& b) { \
    return a.name##_(b);                                                \
  }
ATTNCHECK_OPERATOR(+, add)
ATTNCHECK_OPERATOR(-, sub)
ATTNCHECK_OPERATOR(*, mul)
ATTNCHECK_OPERATOR(/, div)
#undef ATTNCHECK_OPERATOR

inline Tensor operator-(const Tensor& a) {
  return a.neg();
}

inline Tensor Tensor::sum(const IntArrayRef& axes, bool keep) const {
  return detail::reduce(
      *this, axes, keep, is_floating_point() ? dtype() : kLong,
      [](const double* x, const double* end) { return std::accumulate(x, end, 0.0); });
}
inline Tensor Tensor::mean(const IntArrayRef& axes, bool keep) const {
  return detail::reduce(*this, axes, keep, dtype(), [](const double* x, const double* end) {
    return std::accumulate(x, end, 0.0) / double(end - x);
  });
}
inline Tensor Tensor::amax(const IntArrayRef& axes, bool keep) const {
  return detail::reduce(*this, axes, keep, dtype(), [](const double* x, const double* end) {
    return std::accumulate(x, end, -HUGE_VAL, larger);
  });
}

inline Tensor sum(const Tensor& a, const IntArrayRef& axes = {}, bool keep = false) {
  return a.sum(axes, keep);
}
inline Tensor sum_out(const Tensor& out, const Tensor& a, const IntArrayRef& axes,
                      bool keep = false) {
  return out.copy_(a.to(kDouble).sum(axes, keep));
}
inline Tensor reshape(const Tensor& a, const IntArrayRef& sizes) {
  return a.reshape(sizes);
}
inline Tensor transpose(const Tensor& a, std::int64_t first, std::int64_t second) {
  return a.transpose(first, second);
}
/// Unlike fill_(), it leaves its argument as it is.
inline Tensor fill(const Tensor& like, double value) {
  return full_like(like, value);
}

}  // namespace at
// NOLINTEND(readability-identifier-naming)
