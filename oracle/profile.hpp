// Where a kernel may round. Each profile admits all that the one before it does.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace attncheck {

enum class Profile : std::uint8_t { strict, relaxed, loose, half };

inline constexpr std::array kProfiles{Profile::strict, Profile::relaxed, Profile::loose,
                                      Profile::half};

inline std::string_view name_of(Profile profile) {
  constexpr std::array kNames{"strict", "relaxed", "loose", "half"};
  return kNames.at(static_cast<std::size_t>(profile));
}

/// What the profile adds to the one before it.
inline std::string_view added_by(Profile profile) {
  constexpr std::array kAdded{"FlashAttention-2's rounding points",
                              "Q or K scaled in 16 bits, 16-bit split partials or TF32",
                              "gradients summed in 16 bits", "fp16 accumulators"};
  return kAdded.at(static_cast<std::size_t>(profile));
}

}  // namespace attncheck
