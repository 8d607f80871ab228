// The model's numbers: float32 tiles, and the roundings between them.
// Private to the model, since it brings in Eigen.
#pragma once

#include <Eigen/Core>

#include "gate/model/method.hpp"

namespace attncheck::model {

using Tile = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Column = Eigen::ArrayXf;

inline constexpr float kInf = HUGE_VALF;

template <class Rows>
std::span<float> row_of(Rows& tile, Index r) {
  return {tile.row(r).data(), static_cast<std::size_t>(tile.cols())};
}

/// Rounds to the type, to nearest.
float narrow(DType type, float x);

/// What a value becomes if it is converted to the other 16-bit type, and its bits are read as this.
float read_as_other_type(DType type, float x);

enum class Direction : std::uint8_t { nearest, toward_zero };

void narrow(DType type, Eigen::Ref<Tile> tile, Direction direction = Direction::nearest);

/// sum += a b, as the method's products do it.
void multiply_add(const Method& method, Eigen::Ref<Tile> sum, const Eigen::Ref<const Tile>& a,
                  const Eigen::Ref<const Tile>& b);

Tile product(const Method& method, const Eigen::Ref<const Tile>& a,
             const Eigen::Ref<const Tile>& b);

/// 2^x within 9e-5, and exact at whole numbers.
float cubic_exp2(float x);

/// tanh within 2^-11 of its value.
float rough_tanh(float x);

}  // namespace attncheck::model
