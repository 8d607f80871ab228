// The fast tier's matrices, and the products in which it spends its time. They run on OpenBLAS.
// Private to the oracle, since it brings in Eigen.
#pragma once

#include <Eigen/Core>

namespace attncheck {

using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Vector = Eigen::VectorXd;
using Row = Eigen::Array<double, 1, Eigen::Dynamic>;
using RowView = Eigen::Map<const Row>;
using MatrixView = Eigen::Map<const Matrix>;

/// The matrix product of a with the transpose of b.
Matrix times_transposed(const Eigen::Ref<const Matrix>& a, const Eigen::Ref<const Matrix>& b);

/// The matrix product of a with b.
Matrix times(const Eigen::Ref<const Matrix>& a, const Eigen::Ref<const Matrix>& b);

/// Adds the product of the transpose of a with b to `sum`.
void add_transposed_times(const Eigen::Ref<const Matrix>& a, const Eigen::Ref<const Matrix>& b,
                          Eigen::Ref<Matrix> sum);

/// Must be called before any product. Each then stays on the thread that asks for it, so that its
/// bits do not depend on how many threads there are.
void keep_products_serial();

}  // namespace attncheck
