#include "gpu/emulator/async/tensor_map.hpp"

#include <algorithm>

#include "gpu/emulator/errors.hpp"

namespace ptxemu {
namespace {

// In the order of CUtensorMapDataType. The later ones are Blackwell's.
constexpr std::array kElements{Type::u8,  Type::u16,  Type::u32, Type::s32, Type::u64,
                               Type::s64, Type::f16,  Type::f32, Type::f64, Type::bf16,
                               Type::f32, Type::tf32, Type::tf32};

constexpr u32 kLargestBoxSide = 256;
constexpr u32 kLargestStep = 8;
constexpr u8 kWidestSwizzle = 3;

u8 saturated(u32 value) {
  return u8(std::min<u32>(value, UINT8_MAX));
}

std::optional<std::string> flaw_of_axis(const TensorMap& map, std::size_t axis) {
  if (map.sizes[axis] > 1ULL << 32) {
    return fmt::format("its size is {}, over 2^32", map.sizes[axis]);
  }
  if (map.box[axis] == 0 || map.box[axis] > kLargestBoxSide) {
    return fmt::format("the side of the box is {}, not 1 to {}", map.box[axis], kLargestBoxSide);
  }
  if (map.steps[axis] == 0 || map.steps[axis] > kLargestStep) {
    return fmt::format("the element stride is not 1 to {}", kLargestStep);
  }
  const u64 stride = axis == 0 ? 0 : map.strides[axis - 1];
  if (stride % kPieceBytes == 0 && stride < 1ULL << 40) return std::nullopt;
  return fmt::format("its stride of {} bytes is no multiple of 16 under 2^40", s64(stride));
}

}  // namespace

Type TensorMap::element() const {
  return kElements.at(type);
}

std::optional<std::string> TensorMap::flaw() const {
  if (rank() > kMostRank) return "its rank is not 1 to 5";
  if (type >= kElements.size() || swizzle > kWidestSwizzle || interleave > 2 ||
      fills_with_nan > 1) {
    return "its type, swizzle, interleave or fill is none that Hopper has";
  }
  if (interleave != 0) throw Unmodelled("a tensor map that is interleaved");
  if (address % kPieceBytes != 0) return "its address is no multiple of 16";
  if (fills_with_nan != 0 && !is_float(element())) return "it fills integers with NaN";
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    if (const auto flaw = flaw_of_axis(*this, axis)) {
      return fmt::format("on axis {}, {}", axis, *flaw);
    }
  }
  const u32 row = box[0] * bytes_of(element());
  if (row % kPieceBytes != 0) {
    return fmt::format("a row of its box has {} bytes, no multiple of 16", row);
  }
  if (swizzle != 0 && row > swizzle_width()) {
    return fmt::format("a row of its box has {} bytes, and its swizzle only {}", row,
                       swizzle_width());
  }
  return std::nullopt;
}

std::vector<Piece> TensorMap::box_at(std::span<const s32> corner) const {
  const s64 size = bytes_of(element());
  if (corner[0] * size % kPieceBytes != 0) {
    throw Fault("a box starts {} bytes into its row, which is no multiple of 16", corner[0] * size);
  }
  // The innermost axis takes no steps.
  std::array<u32, kMostRank> counts{};
  u64 rows = 1;
  for (std::size_t axis = 1; axis < rank(); ++axis) {
    rows *= counts[axis] = (box[axis] + steps[axis] - 1) / steps[axis];
  }
  if (rows * box[0] * size > 1U << 20) throw Fault("a box is larger than any shared memory");

  std::vector<Piece> pieces;
  pieces.reserve(rows * box[0] * size / kPieceBytes);
  for (u64 row = 0; row < rows; ++row) {
    u64 start = address;
    s64 length = s64(sizes[0]) * size;
    u64 digits = row;
    for (std::size_t axis = 1; axis < rank(); digits /= counts[axis++]) {
      const s64 at = corner[axis] + s64(digits % counts[axis]) * steps[axis];
      if (at < 0 || at >= s64(sizes[axis])) length = 0;
      start += at * strides[axis - 1];
    }
    for (s64 at = corner[0] * size; at < (s64{corner[0]} + box[0]) * size; at += kPieceBytes) {
      pieces.push_back(
          {start + at, at < 0 ? 0 : u32(std::clamp<s64>(length - at, 0, kPieceBytes))});
    }
  }
  return pieces;
}

TensorMap encode(const TensorMapRequest& request) {
  const auto refuse = [](std::string_view why) {
    throw Refused(Refused::Limit::tensor_map, "a tensor map is refused, since {}", why);
  };
  const std::size_t rank = request.sizes.size();
  if (rank == 0 || rank > kMostRank) refuse("its rank is not 1 to 5");
  if (request.strides.size() != rank - 1 || request.box.size() != rank ||
      request.steps.size() != rank) {
    refuse("its lists differ in length");
  }
  if (std::ranges::count(request.sizes, 0) > 0) refuse("one of its sizes is 0");
  TensorMap map{.address = request.address,
                .rank_less_1 = u8(rank - 1),
                .type = saturated(request.type),
                .interleave = saturated(request.interleave),
                .swizzle = saturated(request.swizzle),
                .fills_with_nan = saturated(request.fill)};
  std::ranges::copy(request.sizes, map.sizes.begin());
  std::ranges::copy(request.strides, map.strides.begin());
  std::ranges::copy(request.box, map.box.begin());
  for (std::size_t axis = 0; axis < rank; ++axis) {
    map.steps.at(axis) = saturated(request.steps[axis]);
  }
  if (const auto flaw = map.flaw()) refuse(*flaw);
  return map;
}

}  // namespace ptxemu
