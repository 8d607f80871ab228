// Random numbers that are the same with every standard library, whose distributions are not.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>
#include <string_view>

#include "oracle/tensor.hpp"
#include "support/digest.hpp"

namespace attncheck {

class Random {
 public:
  Random(std::uint64_t seed, std::string_view name) : engine_(mix(seed, name)) {}

  /// A uniform number in (0, 1].
  double uniform() { return static_cast<double>((engine_() >> 11) + 1) * 0x1p-53; }

  Index below(Index count) { return static_cast<Index>(engine_() % std::uint64_t(count)); }

  /// Box and Muller's method, which gives two at a time.
  double normal() {
    has_spare_ = !has_spare_;
    if (!has_spare_) return spare_;
    const double radius = std::sqrt(-2 * std::log(uniform()));
    const double angle = 2 * std::numbers::pi * uniform();
    spare_ = radius * std::sin(angle);
    return radius * std::cos(angle);
  }

  Tensor normal(const Shape& shape) {
    Tensor tensor(shape);
    for (double& value : tensor.values()) value = normal();
    return tensor;
  }

 private:
  std::mt19937_64 engine_;
  double spare_ = 0;
  bool has_spare_ = false;
};

}  // namespace attncheck
