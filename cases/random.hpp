// Random numbers that are the same with every standard library, whose distributions are not.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>
#include <string_view>

#include "oracle/tensor.hpp"

namespace attncheck {

/// FNV-1a, started from the seed.
inline std::uint64_t mix(std::uint64_t seed, std::string_view name) {
  std::uint64_t hash = 0xcbf29ce484222325ULL + seed * 0x9e3779b97f4a7c15ULL;
  for (const char c : name) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3ULL;
  return hash;
}

class Random {
 public:
  Random(std::uint64_t seed, std::string_view name) : engine_(mix(seed, name)) {}

  /// In (0, 1].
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
