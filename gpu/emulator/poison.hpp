#pragma once

#include <cstddef>
#include <cstdint>

namespace ptxemu {

/// The byte that fills memory which nothing has written.
enum class Poison : std::uint8_t {
  nan = 0xff,   // in every floating-point type
  huge = 0x7b,  // 61,280 in fp16, and 1.3e36 in bf16 and float32. max would swallow a NaN
  zero = 0,
};

constexpr std::byte byte_of(Poison poison) {
  return static_cast<std::byte>(poison);
}

constexpr std::uint32_t word_of(Poison poison) {
  return 0x01010101U * static_cast<std::uint8_t>(poison);
}

}  // namespace ptxemu
