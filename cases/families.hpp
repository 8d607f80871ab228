// The tables that suites are made from.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "cases/capabilities.hpp"

namespace attncheck {

/// Each suite holds the ones before it.
enum class Suite : std::uint8_t { smoke, ci, full };

inline constexpr std::array kSuites{Suite::smoke, Suite::ci, Suite::full};

std::string_view name_of(Suite suite);

/// Every pair of values from two of its axes is tried, with the subject's types as one more axis.
struct Family {
  std::string_view name;
  Suite suite;
  std::vector<HeadSize> head_sizes;  // empty for all that the subject declares; see suites.cpp
  std::string_view patterns;         // with spaces between
  /// Each axis lists parts of an id's shape and options, with spaces between. A dot is "nothing".
  std::vector<std::string_view> axes;
  std::optional<Feature> needs;  // without which the family would show nothing new
};

std::span<const Family> all_families();

/// The part of them that goes beyond dense attention: caches, masks, FP8, dropout and merging.
std::vector<Family> feature_families();

}  // namespace attncheck
