#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace ptxemu {

// clang-format off
enum class Type : std::uint8_t {
  pred,
  b8, b16, b32, b64, b128,
  u8, u16, u32, u64,
  s8, s16, s32, s64,
  f16, f16x2, bf16, bf16x2, tf32, f32, f64,
};

struct TypeInfo {
  std::string_view name;
  int bytes;
};

inline constexpr std::array<TypeInfo, 21> kTypes{{
    {"pred", 1},
    {"b8", 1}, {"b16", 2}, {"b32", 4}, {"b64", 8}, {"b128", 16},
    {"u8", 1}, {"u16", 2}, {"u32", 4}, {"u64", 8},
    {"s8", 1}, {"s16", 2}, {"s32", 4}, {"s64", 8},
    {"f16", 2}, {"f16x2", 4}, {"bf16", 2}, {"bf16x2", 4}, {"tf32", 4}, {"f32", 4}, {"f64", 8},
}};
// clang-format on

constexpr int bytes_of(Type type) {
  return kTypes.at(static_cast<std::size_t>(type)).bytes;
}

/// How many 32-bit words a register of this type takes in each lane.
constexpr int words_of(Type type) {
  return (bytes_of(type) + 3) / 4;
}

constexpr bool is_signed(Type type) {
  return type >= Type::s8 && type <= Type::s64;
}
constexpr bool is_float(Type type) {
  return type >= Type::f16;
}
constexpr bool is_half(Type type) {
  return type >= Type::f16 && type <= Type::bf16x2;
}
constexpr bool is_bfloat(Type type) {
  return type == Type::bf16 || type == Type::bf16x2;
}
constexpr bool is_pair(Type type) {
  return type == Type::f16x2 || type == Type::bf16x2;
}

constexpr std::optional<Type> type_named(std::string_view name) {
  for (std::size_t i = 0; i < kTypes.size(); ++i) {
    if (kTypes.at(i).name == name) return static_cast<Type>(i);
  }
  return std::nullopt;
}

enum class Space : std::uint8_t { generic, global, shared, local, param, reg };

}  // namespace ptxemu
