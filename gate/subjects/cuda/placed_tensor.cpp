#include "gate/subjects/cuda/placed_tensor.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace attncheck {
namespace {

using Kind = Placement::Kind;
using protocol::Buffer;

// A NaN in fp16 and bf16 and, twice over, in float32. GPUs only ever produce 0x7fff...
constexpr std::array kUnwritten{std::byte{0xa5}, std::byte{0xff}, std::byte{0xa5}, std::byte{0xff}};

constexpr Index kRowAlignmentBytes = 16;

Index& along(Strides& strides, Axis axis) {
  if (axis == Axis::batch) return strides.batch;
  return axis == Axis::head ? strides.head : strides.row;
}

Index length(const Shape& shape, Axis axis) {
  return std::array{shape.batch, shape.heads, shape.rows}.at(static_cast<std::size_t>(axis));
}

/// Nests the axes, innermost first, with a gap after each entry.
Strides nest(const Shape& shape, const std::array<Axis, 3>& order, Index alignment, Index gap) {
  Strides strides;
  Index extent = round_up(shape.columns, alignment);
  for (const Axis axis : order) {
    along(strides, axis) = extent + gap;
    extent = (extent + gap) * length(shape, axis);
  }
  return strides;
}

void tile(std::span<std::byte> bytes, std::span<const std::byte> pattern) {
  std::ranges::copy(pattern, bytes.begin());
  for (std::size_t done = pattern.size(); done < bytes.size(); done *= 2) {
    std::memcpy(&bytes[done], bytes.data(), std::min(done, bytes.size() - done));
  }
}

}  // namespace

Strides strides_for(const Placement& placement, Operand operand, const Shape& shape, DType type) {
  const Index alignment = kRowAlignmentBytes / format_of(type).bytes;
  if (info_of(operand).axes == Axes::per_score) {
    return nest(shape, {Axis::row, Axis::head, Axis::batch}, alignment, 0);
  }
  if (!has_channels(operand)) return packed_strides(shape, Layout::bhsd);
  std::array order{Axis::batch, Axis::head, Axis::row};

  if (placement.kind == Kind::strided) {
    // No two tensors have the same gap, so none can be addressed with another's strides.
    const Index n =
        std::ranges::count_if(std::span(kOperands).first(std::size_t(operand)), has_channels);
    for (Index i = 0; i <= n; ++i) std::ranges::next_permutation(order);
    return nest(shape, order, alignment, (n + 1) * alignment);
  }
  if (placement.kind == Kind::far && placement.far_operand == operand) {
    std::swap(*std::ranges::find(order, placement.far_axis), order.back());
    Strides strides = nest(shape, order, alignment, 0);
    const Index steps = length(shape, placement.far_axis) - 1;
    Index& stride = along(strides, placement.far_axis);
    stride += round_up((Index{1} << placement.far_bits) / steps + 1, alignment);
    return strides;
  }
  Strides strides =
      packed_strides(shape, placement.kind == Kind::bhsd ? Layout::bhsd : Layout::bshd);
  if (placement.kind == Kind::expanded && is_key_side(operand) && !is_output(operand)) {
    strides.head = 0;
  }
  return strides;
}

PlacedTensor::PlacedTensor(const Shape& shape, DType type, const Strides& strides, Index guard)
    : shape_(shape),
      type_(type),
      width_(format_of(type).bytes),
      strides_(strides),
      guard_(round_up(guard, 256)) {  // keeps the alignment that cudaMalloc gives
  std::vector<Index> starts;
  for_each_row(shape,
               [&](Index b, Index h, Index i) { starts.push_back(strides.offset({b, h, i})); });
  std::ranges::sort(starts);
  for (const Index start : starts) {
    if (extents_.empty() || start > extents_.back().end) extents_.push_back({start, start});
    extents_.back().end = start + shape.columns + 2 * guard_;
  }
}

template <class AnyBuffer>
auto* PlacedTensor::locate(AnyBuffer& buffer, Index b, Index h, Index i) const {
  const Index at = guard_ + strides_.offset({b, h, i});
  const Index n = std::ranges::upper_bound(extents_, at, {}, &Range::begin) - extents_.begin() - 1;
  return buffer.segments[n].bytes.data() + (at - extents_[n].begin) * width_;
}

Buffer PlacedTensor::unwritten() const {
  Buffer buffer{
      std::uint64_t(extents_.back().end * width_), std::uint64_t(guard_ * width_), {}, strides_};
  for (const Range& extent : extents_) {
    buffer.segments.push_back(
        {std::uint64_t(extent.begin * width_), std::vector<std::byte>(extent.size() * width_)});
    tile(buffer.segments.back().bytes, kUnwritten);
  }
  return buffer;
}

Buffer PlacedTensor::filled(double padding) const {
  std::array<std::byte, sizeof(double)> element{};
  store(type_, padding, element.data());
  Buffer buffer = unwritten();
  for (protocol::Segment& segment : buffer.segments) {
    tile(segment.bytes, std::span(element).first(width_));
  }
  return buffer;
}

void PlacedTensor::write(const Tensor& values, Buffer& buffer) const {
  for_each_row(shape_, [&](Index b, Index h, Index i) {
    std::byte* to = locate(buffer, b, h, i);
    for (const double value : values.row(b, h, i)) {
      store(type_, value, std::exchange(to, to + width_));
    }
  });
}

Tensor PlacedTensor::read(const Buffer& buffer) const {
  Tensor values(shape_);
  for_each_row(shape_, [&](Index b, Index h, Index i) {
    const std::byte* from = locate(buffer, b, h, i);
    for (double& value : values.row(b, h, i)) {
      value = load(type_, std::exchange(from, from + width_));
    }
  });
  return values;
}

std::vector<Position> PlacedTensor::find_unwritten(const Buffer& buffer) const {
  std::vector<Position> found;
  for_each_row(shape_, [&](Index b, Index h, Index i) {
    const std::byte* row = locate(buffer, b, h, i);
    for (Index d = 0; d < shape_.columns; ++d) {
      const std::byte* element = row + d * width_;
      if (*element == kUnwritten[0] && std::equal(element, element + width_, kUnwritten.begin())) {
        found.push_back({b, h, i, d});
      }
    }
  });
  return found;
}

std::vector<Index> PlacedTensor::find_changes(const Buffer& before, Buffer after,
                                              bool outside) const {
  if (outside) {
    for_each_row(shape_, [&](Index b, Index h, Index i) {
      std::memcpy(locate(after, b, h, i), locate(before, b, h, i), shape_.columns * width_);
    });
  }
  std::vector<Index> offsets;
  for (std::size_t n = 0; n < extents_.size(); ++n) {
    const std::byte* was = before.segments[n].bytes.data();
    const std::byte* is = after.segments[n].bytes.data();
    if (std::memcmp(was, is, extents_[n].size() * width_) == 0) continue;
    for (Index e = 0; e < extents_[n].size(); ++e) {
      if (std::memcmp(was + e * width_, is + e * width_, width_) != 0) {
        offsets.push_back(extents_[n].begin + e - guard_);
      }
    }
  }
  return offsets;
}

}  // namespace attncheck
