#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>

#include "gpu/emulator/float8.hpp"
#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

float value_of(u32 word) {
  return std::bit_cast<float>(word);
}

/// d = a . b + c through the mma instruction, as element (0, 0) of a product.
class DotProduct {
 public:
  DotProduct(const TensorCore& core, Type input, Type accumulator)
      : input_(input), accumulator_(accumulator), kernel_(body(input, accumulator)) {
    kernel_.launch.tensor_core = core;
  }

  float operator()(const std::vector<float>& a, const std::vector<float>& b, float c) {
    // Each lane has five words: two registers of A's first rows, two of B, and one of C.
    std::vector<u32> words(std::size_t{5} * kLanes);
    const u32 per_word = input_ == Type::tf32 ? 1 : 2;
    for (u32 k = 0; k < a.size(); ++k) {
      const u32 at = k / per_word / 4 * kLanes + k / per_word % 4;
      const u32 shift = 16 * (k % per_word);
      words[at] |= encode(a[k]) << shift;
      words[at + 2 * kLanes] |= encode(b[k]) << shift;
    }
    words[std::size_t{4} * kLanes] = accumulator_ == Type::f16 ? F16::narrow(c) : bits(c);
    const u32 d = kernel_.run(words).front();
    return accumulator_ == Type::f16 ? F16::widen(d) : value_of(d);
  }

 private:
  static std::string body(Type input, Type accumulator) {
    const auto name = [](Type type) { return kTypes.at(static_cast<std::size_t>(type)).name; };
    return fmt::format(
        "ld.u32 %r1, [%own]; ld.u32 %r2, [%own+128]; ld.u32 %r3, [%own+256]; ld.u32 %r4, "
        "[%own+384];"
        "ld.u32 %r0, [%own+512]; mov.u32 %r5, 0; mov.u32 %r6, 0; mov.u32 %r7, 0;"
        "mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{2}.{1} {3}, {{%r1, %r5, %r2, %r5}}, {{%r3, "
        "%r4}}, {3};"
        "st.u32 [%own], %r0;",
        input == Type::tf32 ? 8 : 16, name(accumulator), name(input),
        accumulator == Type::f16 ? "{%r0, %r5}" : "{%r0, %r5, %r6, %r7}");
  }

  [[nodiscard]] u32 encode(float x) const {
    if (input_ == Type::tf32) return bits(x);
    return input_ == Type::f16 ? F16::narrow(x) : BF16::narrow(x);
  }

  Type input_;
  Type accumulator_;
  Kernel kernel_;
};

std::vector<float> read_line(std::ifstream& file, int base) {
  std::string line;
  std::getline(file, line);
  std::istringstream words(line);
  std::vector<float> values;
  for (std::string text; words >> text;) {
    values.push_back(value_of(std::stoul(text, nullptr, base)));
  }
  return values;
}

const char* vectors_folder() {
  return std::getenv("ATTNCHECK_MMA_VECTORS");
}

/// How many of a folder's results are reproduced.
template <class Product>
int count_matches(std::string_view gpu, std::string_view type, Type accumulator, Product product) {
  const auto open = [&](char operand, std::string_view of) {
    return std::ifstream(
        fmt::format("{}/{}/{}/{}_{}_{}.txt", vectors_folder(), gpu, type, operand, gpu, of));
  };
  std::ifstream a = open('a', type);
  std::ifstream b = open('b', type);
  std::ifstream c = open('c', "fp32");
  std::ifstream d = open('d', accumulator == Type::f16 ? "fp16" : "fp32");
  int matches = 0;
  for (auto measured = read_line(d, 2); !measured.empty(); measured = read_line(d, 2)) {
    matches += int(bits(product(read_line(a, 16), read_line(b, 16), read_line(c, 2).at(0))) ==
                   bits(measured[0]));
  }
  return matches;
}

int count_matches(std::string_view gpu, std::string_view type, Type input, Type accumulator) {
  return count_matches(gpu, type, accumulator,
                       DotProduct(gpu == "A100" ? kA100 : kH100, input, accumulator));
}

/// As DotProduct, for 32 FP8 terms.
template <class Format>
int count_float8_matches(std::string_view folder, std::string_view type) {
  Kernel kernel(fmt::format(
      "ld.u32 %r1, [%own]; ld.u32 %r2, [%own+128]; ld.u32 %r3, [%own+256]; ld.u32 %r4, [%own+384];"
      "ld.u32 %r0, [%own+512]; mov.u32 %r5, 0;"
      "mma.sync.aligned.m16n8k32.row.col.f32.{0}.{0}.f32 {{%r0, %r6, %r7, %r8}},"
      "{{%r1, %r5, %r2, %r5}}, {{%r3, %r4}}, {{%r0, %r5, %r5, %r5}}; st.u32 [%own], %r0;",
      type));
  using Values = std::vector<float>;
  return count_matches("Ada", folder, Type::f32, [&](const Values& a, const Values& b, float c) {
    std::vector<u32> words(std::size_t{5} * kLanes);
    for (u32 k = 0; k < a.size(); ++k) {
      const u32 at = k / 16 * kLanes + k / 4 % 4;
      words[at] |= narrow_saturating<Format>(a[k]) << 8 * (k % 4);
      words[at + 2 * kLanes] |= narrow_saturating<Format>(b[k]) << 8 * (k % 4);
    }
    words[std::size_t{4} * kLanes] = bits(c);
    return value_of(kernel.run(words).front());
  });
}

/// d = a . b + c through wgmma, as element (0, 0). Both operands come from shared memory.
class WarpgroupProduct {
 public:
  static int depth_of(std::string_view type) {
    if (type == "tf32") return 8;
    return type.starts_with('e') ? 32 : 16;
  }

  WarpgroupProduct(std::string_view type, std::string_view accumulator, u32 (*encode)(float))
      : is_half_(accumulator == "f16"),
        depth_(depth_of(type)),
        encode_(encode),
        kernel_(fmt::format(
            ".shared .align 16 .b8 s[512]; mad.lo.u32 %r1, %id, 4, s; ld.u32 %r2, [%own]; "
            "st.shared.u32 [%r1], %r2;"
            "ld.u32 %r0, [%data+512]; bar.sync 0; wgmma.fence.sync.aligned;"
            "wgmma.mma_async.sync.aligned.m64n8k{0}.{1}.{2}.{2} {3}, 0x80000, 0x80010, 1, 1, 1{4};"
            "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; st.u32 [%own], %r0;",
            depth_, accumulator, type, is_half_ ? "{%r0, %r5}" : "{%r0, %r5, %r6, %r7}",
            depth_ == 16 ? ", 0, 0" : "")) {
    kernel_.launch.block = {128};
  }

  float operator()(const std::vector<float>& a, const std::vector<float>& b, float c) {
    std::vector<u32> words(129);
    for (u32 k = 0; k < a.size(); ++k) {
      const u32 byte = k * 32 / depth_;
      const u32 at = byte / 16 * 32 + byte % 16 / 4;
      words[at] |= encode_(a[k]) << 8 * (byte % 4);
      words[at + 64] |= encode_(b[k]) << 8 * (byte % 4);
    }
    // The FP8 results were measured with c = 0, whatever its file says.
    if (depth_ == 32) c = 0;
    words[128] = is_half_ ? F16::narrow(c) : bits(c);
    const u32 d = kernel_.run(words).front();
    return is_half_ ? F16::widen(d) : value_of(d);
  }

 private:
  bool is_half_;
  u32 depth_;
  u32 (*encode_)(float);
  Kernel kernel_;
};

TEST_CASE("wgmma gives all 30,000 results measured on an H100, from $ATTNCHECK_MMA_VECTORS" *
          doctest::skip(vectors_folder() == nullptr)) {
  const auto f16 = [](float x) { return F16::narrow(x); };
  const auto bf16 = [](float x) { return BF16::narrow(x); };
  const auto matches = [](std::string_view folder, std::string_view type, u32 (*encode)(float)) {
    return count_matches("H100", folder, Type::f32, WarpgroupProduct(type, "f32", encode));
  };
  CHECK(matches("fp16", "f16", f16) == 5000);
  CHECK(matches("bf16", "bf16", bf16) == 5000);
  CHECK(matches("tf32", "tf32", bits) == 5000);
  CHECK(matches("E4M3", "e4m3", narrow_saturating<E4M3>) == 5000);
  CHECK(matches("E5M2", "e5m2", narrow_saturating<E5M2>) == 5000);
  CHECK(count_matches("H100", "fp16", Type::f16, WarpgroupProduct("f16", "f16", f16)) == 5000);
}

TEST_CASE("an FP8 wgmma passes infinities and NaN on") {
  WarpgroupProduct product("e5m2", "f32", [](float x) { return F16::narrow(x) >> 8; });
  CHECK(product({HUGE_VALF, 1}, {-2, 1}, 0) == -HUGE_VALF);
  CHECK(std::isnan(product({HUGE_VALF, 1}, {0, 1}, 0)));
  CHECK(product({57344, 1}, {57344, 1}, 0) == 57344.0F * 57344);
}

// The data of Khattak and Mikaitis: the model_validation folder of
// north-numerical-computing/MATLAB-tensor-core.
TEST_CASE("mma gives all 50,000 results measured on GPUs, from $ATTNCHECK_MMA_VECTORS" *
          doctest::skip(vectors_folder() == nullptr)) {
  for (const char* gpu : {"A100", "H100"}) {
    CHECK(count_matches(gpu, "fp16", Type::f16, Type::f32) == 5000);
    CHECK(count_matches(gpu, "fp16", Type::f16, Type::f16) == 5000);
    CHECK(count_matches(gpu, "bf16", Type::bf16, Type::f32) == 5000);
    CHECK(count_matches(gpu, "tf32", Type::tf32, Type::f32) == 5000);
  }
  CHECK(count_float8_matches<E4M3>("E4M3", "e4m3") == 5000);
  CHECK(count_float8_matches<E5M2>("E5M2", "e5m2") == 5000);
}

TEST_CASE("terms are cut toward zero before they are added") {
  DotProduct a100(kA100, Type::f16, Type::f32);
  DotProduct h100(kH100, Type::f16, Type::f32);
  // Four terms of 2^-25 make an ulp of 1, but only an H100 keeps bits that low.
  const std::vector<float> a(4, 0x1p-12F);
  const std::vector<float> b(4, 0x1p-13F);
  CHECK(a100(a, b, 1) == 1);
  CHECK(h100(a, b, 1) == 1 + 0x1p-23F);
  CHECK(std::isnan(a100({0, 1}, {HUGE_VALF, 1}, 0)));
  CHECK(a100({-2}, {HUGE_VALF}, 1) == -HUGE_VALF);
}

/// A product whose registers hold random values from a narrow band of exponents, anywhere in the
/// range. If `crowded`, the terms are all large and of one sign, which is what overflows a sum.
class RandomProduct {
 public:
  RandomProduct(std::mt19937& random, Type input, Type accumulator, bool crowded)
      : operands{.input = input, .accumulator = accumulator, .steps = 1 + int(random() % 2)} {
    const u32 floor = random() % (input == Type::f16 ? 0x7a00 : 0x7c00);
    const u32 zeros = 1U << random() % 4;
    const auto half = [&]() -> u32 {
      if (crowded) return floor | 0x3f8;
      return random() % 9 < zeros ? 0 : (floor + random() % 0x400) | (random() & 0x8000);
    };
    const auto sum = [&] {
      const float x = value(half() << 16, 1) * value(half() << 16, 1) * 1.0001F;
      return bits(accumulator == Type::f16 ? F16::widen(F16::narrow(x)) : x);
    };
    for (Plane& plane : planes_) {
      std::ranges::generate(plane, [&] { return half() << 16 | half(); });
    }
    for (std::size_t n = 0; n < 4; ++n) {
      operands.a.at(n / 2).at(n % 2) = &planes_.at(n);
      operands.b.at(n % 2) = &planes_.at(4 + n % 2);
      std::ranges::generate(c_.at(n), sum);
      operands.c.at(n) = &c_.at(n);
      operands.d.at(n) = &d.at(n);
    }
  }

  static float sum_of(const std::array<Plane, 4>& sums, int row, int column) {
    return value_of(sums.at(row / 8 * 2 + column % 2).at(row % 8 * 4 + column / 2));
  }

  /// One element, a block at a time. A tf32 value counts as two terms, of which one is zero.
  [[nodiscard]] float plainly(const TensorCore& core, int row, int column) const {
    std::vector<float> a;
    std::vector<float> b;
    for (int k = 0; k < 8 * operands.steps; ++k) {
      a.push_back(value(operands.a.at(k / 8).at(row / 8)->at(row % 8 * 4 + k % 8 / 2), k % 2));
      b.push_back(value(operands.b.at(k / 8)->at(4 * column + k % 8 / 2), k % 2));
    }
    float sum = sum_of(c_, row, column);
    const std::size_t block = std::min<std::size_t>(core.block, a.size());
    for (std::size_t k = 0; k < a.size(); k += block) {
      sum = sum_block(core, operands.input, operands.accumulator, std::span(a).subspan(k, block),
                      std::span(b).subspan(k), sum);
    }
    return sum;
  }

  MmaOperands operands;
  std::array<Plane, 4> d{};

 private:
  [[nodiscard]] float value(u32 word, int index) const {
    if (operands.input == Type::tf32) return index == 0 ? 0 : value_of(word & 0xffffe000);
    return (operands.input == Type::f16 ? F16::widen : BF16::widen)(word >> 16 * index);
  }

  std::array<Plane, 6> planes_{};
  std::array<Plane, 4> c_{};
};

int count_wrong_sums(std::mt19937& random, int round) {
  const TensorCore& core = round % 2 == 0 ? kA100 : kH100;
  const int kind = round / 2 % 4;
  RandomProduct product(random, std::array{Type::f16, Type::f16, Type::bf16, Type::tf32}.at(kind),
                        kind == 0 ? Type::f16 : Type::f32, round % 5 == 0);
  multiply_accumulate(core, product.operands);
  int wrong = 0;
  for (int n = 0; n < kMmaRows * kMmaColumns; ++n) {
    const float sum = product.plainly(core, n / kMmaColumns, n % kMmaColumns);
    const float got = RandomProduct::sum_of(product.d, n / kMmaColumns, n % kMmaColumns);
    wrong += int(bits(got) != bits(sum) && !(std::isnan(got) && std::isnan(sum)));
  }
  return wrong;
}

TEST_CASE("vectors of each width give the same bits as the plain sum, over the whole range") {
  for (const bool widest : {false, true}) {
    CAPTURE(widest);
    hwy::SetSupportedTargetsForTest(widest ? 0 : HWY_AVX2);
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat
    int wrong = 0;
    for (int round = 0; round < 6000; ++round) wrong += count_wrong_sums(random, round);
    CHECK(wrong == 0);
  }
}

}  // namespace
}  // namespace ptxemu::test
