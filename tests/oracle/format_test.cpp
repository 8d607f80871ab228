#include "tests/support.hpp"

namespace attncheck::test {
namespace {

TEST_CASE("rounding goes to the nearest number, and ties to even") {
  CHECK(round_to(DType::fp16, 1 + 0x1p-11) == 1);
  CHECK(round_to(DType::fp16, 1 + 0x3p-11) == 1 + 0x1p-9);
  CHECK(round_to(DType::bf16, 1 + 0x1p-8) == 1);
  CHECK(round_to(DType::bf16, -(1 + 0x3p-8)) == -(1 + 0x1p-6));
  CHECK(round_to(DType::fp32, 0.1) == double{0.1F});
}

TEST_CASE("rounding happens once") {
  // Through float32 this would become a tie, and then go down.
  CHECK(round_to(DType::fp16, 1 + 0x1p-11 + 0x1p-40) == 1 + 0x1p-10);
}

TEST_CASE("the ends of the range") {
  CHECK(round_to(DType::fp16, 65519.9) == 65504);
  CHECK(round_to(DType::fp16, 65520) == HUGE_VAL);
  CHECK(round_to(DType::bf16, -0x1.ffp127) == -HUGE_VAL);
  CHECK(round_to(DType::fp16, 0x1p-25) == 0);
  CHECK(round_to(DType::fp16, 0x1.01p-25) == 0x1p-24);
  CHECK(round_to(DType::bf16, 0x1.7p-133) == 0x1p-133);
  CHECK(std::isnan(round_to(DType::bf16, NAN)));
}

TEST_CASE("every 16-bit pattern survives a load and a store") {
  for (const DType type : {DType::fp16, DType::bf16}) {
    int changed = 0;
    int nans = 0;
    for (int bits = 0; bits < 1 << 16; ++bits) {
      const std::array before{std::byte(bits & 0xff), std::byte(bits >> 8)};
      std::array<std::byte, 2> after{};
      const double value = load(type, before.data());
      store(type, value, after.data());
      nans += int(std::isnan(value));
      changed += int(!std::isnan(value) && before != after);
    }
    CHECK(changed == 0);
    CHECK(nans == (type == DType::fp16 ? 2 * 1023 : 2 * 127));
  }
}

// From the table of Micikevicius and others, "FP8 Formats for Deep Learning".
TEST_CASE("the FP8 types have their published values, and survive a load and a store") {
  const auto value = [](DType type, int bits) {
    const std::byte stored{std::uint8_t(bits)};
    return load(type, &stored);
  };
  CHECK(value(DType::e4m3, 0x7e) == 448);
  CHECK(value(DType::e4m3, 0x88) == -0x1p-6);
  CHECK(value(DType::e4m3, 0x01) == 0x1p-9);
  CHECK(value(DType::e5m2, 0x7b) == 57344);
  CHECK(value(DType::e5m2, 0x01) == 0x1p-16);
  CHECK(value(DType::e5m2, 0xfc) == -HUGE_VAL);
  CHECK(round_to(DType::e4m3, 17) == 16);
  CHECK(round_to(DType::e4m3, 19) == 20);
  for (const DType type : kFp8Types) {
    int nans = 0;
    for (int bits = 0; bits < 256; ++bits) {
      std::byte after{};
      store(type, value(type, bits), &after);
      nans += int(std::isnan(value(type, bits)));
      CHECK((std::isnan(value(type, bits)) ? std::isnan(load(type, &after)) : int(after) == bits));
    }
    CHECK(nans == (type == DType::e4m3 ? 2 : 6));
  }
}

}  // namespace
}  // namespace attncheck::test
