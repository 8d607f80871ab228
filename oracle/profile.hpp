// Where a kernel may round.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace attncheck {

enum class Profile : std::uint8_t { strict, relaxed, loose, half, eager };

inline constexpr std::array kProfiles{Profile::strict, Profile::relaxed, Profile::loose,
                                      Profile::half, Profile::eager};

/// Whether a profile admits every rounding that `other` does. Each builds on the one before it,
/// except that `eager` builds on `relaxed`.
constexpr bool admits(Profile profile, Profile other) {
  return other == profile || other <= (profile == Profile::eager ? Profile::relaxed : profile);
}

/// Whether an fp16 kernel may hold a score in fp16, where it can overflow.
constexpr bool admits_fp16_scores(Profile profile) {
  return profile == Profile::half || profile == Profile::eager;
}

inline std::string_view name_of(Profile profile) {
  constexpr std::array kNames{"strict", "relaxed", "loose", "half", "eager"};
  return kNames.at(static_cast<std::size_t>(profile));
}

/// What the profile adds to the one that it builds on.
inline std::string_view added_by(Profile profile) {
  constexpr std::array kAdded{"FlashAttention-2's rounding points",
                              "Q or K scaled in 16 bits, 16-bit split partials or TF32",
                              "gradients summed in 16 bits", "fp16 accumulators",
                              "scores and their gradients in 16 bits, as in eager attention"};
  return kAdded.at(static_cast<std::size_t>(profile));
}

}  // namespace attncheck
