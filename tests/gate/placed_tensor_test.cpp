#include "gate/subjects/cuda/placed_tensor.hpp"

#include <set>

#include "tests/support.hpp"

namespace attncheck::test {
namespace {

constexpr Shape kShape{2, 3, 5, 8};

PlacedTensor place(const Placement& placement, Operand operand = Operand::q) {
  return {kShape, DType::fp32, strides_for(placement, operand, kShape, DType::fp32), 16};
}

TEST_CASE("values come back from every placement, and leave the guards alone") {
  using Kind = Placement::Kind;
  const Tensor values = sample("fp32/d8/q5-k5-b2-h3/normal").inputs[Operand::q];
  for (const Placement& placement :
       {Placement{Kind::bshd}, Placement{Kind::bhsd}, Placement{Kind::strided},
        Placement{Kind::far, Operand::q, Axis::row, 32},
        Placement{Kind::far, Operand::q, Axis::batch, 31}}) {
    const PlacedTensor tensor = place(placement);
    protocol::Buffer buffer = tensor.unwritten();
    CHECK(std::ssize(tensor.find_unwritten(buffer)) == kShape.size());
    tensor.write(values, buffer);
    CHECK(tensor.read(buffer) == values);
    CHECK(tensor.find_unwritten(buffer).empty());
    CHECK(tensor.find_changes(tensor.unwritten(), buffer, true).empty());
  }
}

TEST_CASE("a write just outside the tensor is found") {
  const PlacedTensor tensor = place({});
  for (const Index offset : {Index{-1}, kShape.size()}) {
    protocol::Buffer buffer = tensor.unwritten();
    buffer.segments.at(0).bytes.at(buffer.origin + 4 * offset) = std::byte{0};
    CHECK(tensor.find_changes(tensor.unwritten(), buffer, true) == std::vector{offset});
  }
}

TEST_CASE("a far tensor reaches past 2^32 elements with a few kilobytes") {
  const PlacedTensor tensor = place({Placement::Kind::far, Operand::q, Axis::head, 32});
  CHECK(tensor.strides().offset({0, 2, 0}) > Index{1} << 32);
  std::size_t bytes = 0;
  for (const protocol::Segment& segment : tensor.unwritten().segments) {
    bytes += segment.bytes.size();
  }
  CHECK(bytes < 20'000);
}

TEST_CASE("strided tensors all differ, and keep their rows aligned") {
  std::set<std::array<Index, 3>> seen;
  for (const Operand operand : kChannelOperands) {
    const Strides s = place({Placement::Kind::strided}, operand).strides();
    CHECK((s.batch % 4 == 0 && s.head % 4 == 0 && s.row % 4 == 0));
    seen.insert({s.batch, s.head, s.row});
  }
  CHECK(seen.size() == 8);
}

TEST_CASE("strided tensors keep the order of axes and the gaps of the first release") {
  // Its dV was the eighth tensor: (head, batch, row) from the inside out, with gaps of 8 x 4.
  const Strides s = place({Placement::Kind::strided}, Operand::dv).strides();
  CHECK((s.head == 8 + 32 && s.batch == 3 * s.head + 32 && s.row == 2 * s.batch + 32));
}

}  // namespace
}  // namespace attncheck::test
