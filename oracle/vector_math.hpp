// Where the fast tier spends its time. Eigen fixes the width of its vectors when it is compiled;
// these use AVX-512 if the processor has it, and give the same bits if it has not.
#pragma once

#include <span>

#include "oracle/tensor.hpp"

namespace attncheck {

/// Rows of adjacent elements.
template <class T>
struct MatrixSpan {
  T* data = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index stride = 0;
};

enum class Product : std::uint8_t {
  plain,             // c = a b
  by_transposed,     // c = a b'
  add_transposed_by  // c += a' b
};

/// The order of each element's sum does not depend on the width of the vectors.
void multiply(Product product, MatrixSpan<const double> a, MatrixSpan<const double> b,
              MatrixSpan<double> c);

/// Below this, exp() is under 1e-304, and is taken as 0.
inline constexpr double kLowestExponent = -700;

/// to = exp(x - shift) to an ulp, for differences up to 700. NaN stays NaN. `to` may be `x`.
void exponentiate(std::span<const double> x, double shift, double* to);

}  // namespace attncheck
