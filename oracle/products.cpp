#include "oracle/products.hpp"

#include <mutex>

extern "C" void openblas_set_num_threads(int threads);

namespace attncheck {

Matrix times_transposed(const Eigen::Ref<const Matrix>& a, const Eigen::Ref<const Matrix>& b) {
  return a * b.transpose();
}

Matrix times(const Eigen::Ref<const Matrix>& a, const Eigen::Ref<const Matrix>& b) {
  return a * b;
}

void add_transposed_times(const Eigen::Ref<const Matrix>& a, const Eigen::Ref<const Matrix>& b,
                          Eigen::Ref<Matrix> sum) {
  sum.noalias() += a.transpose() * b;
}

void keep_products_serial() {
  static std::once_flag once;
  std::call_once(once, openblas_set_num_threads, 1);
}

}  // namespace attncheck
