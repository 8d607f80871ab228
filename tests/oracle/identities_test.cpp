// Properties of attention that need no second implementation.

#include <numeric>

#include "oracle/fast.hpp"
#include "oracle/split.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

constexpr double kTolerance = 1e-12;
constexpr std::uint64_t kSeeds = 60;

/// Row i of the result is row rows[i] of the tensor.
Tensor take_rows(const Tensor& tensor, const std::vector<Index>& rows) {
  Shape shape = tensor.shape();
  shape.rows = std::ssize(rows);
  Tensor result(shape);
  for_each_position(shape, [&](const Position& at) {
    result[at] = tensor[{at.batch, at.head, rows[at.row], at.column}];
  });
  return result;
}

std::vector<Index> indices(const Range& range) {
  std::vector<Index> all(range.size());
  std::iota(all.begin(), all.end(), range.begin);
  return all;
}

template <class T>
void shuffle(std::vector<T>& items, Random& random) {
  for (Index n = std::ssize(items); n > 1; --n) std::swap(items[n - 1], items[random.below(n)]);
}

TEST_CASE("the order of the keys does not matter") {
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    Sample s = sample("fp32/d5/q6-k17-h4x2-cap3/sharp", seed);
    const Outputs before = fast_attention(s.problem, s.inputs);
    Random random(seed, "order");
    std::vector<Index> order = indices({0, s.problem.keys});
    shuffle(order, random);
    s.inputs[Operand::k] = take_rows(s.inputs[Operand::k], order);
    s.inputs[Operand::v] = take_rows(s.inputs[Operand::v], order);

    Outputs expected = before;
    expected[Operand::dk] = take_rows(before[Operand::dk], order);
    expected[Operand::dv] = take_rows(before[Operand::dv], order);
    const Outputs after = fast_attention(s.problem, s.inputs);
    for (const Operand output : kOutputs) {
      CHECK(distance(after[output], expected[output]) < kTolerance);
    }
  }
}

TEST_CASE("shifting a row's scores moves its LSE and nothing else") {
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    Sample s = random_sample(seed);
    Outputs expected = fast_attention(s.problem, s.inputs);
    Tensor shift = Random(seed, "shift").normal(s.problem.row_shape());
    for_each_position(shift.shape(),
                      [&](const Position& at) { expected[Operand::lse][at] += shift[at] *= 30; });
    s.inputs[Operand::bias] = shift;
    const Outputs after = fast_attention(s.problem, s.inputs);
    for (const Operand output : kOutputs) {
      CHECK(distance(after[output], expected[output]) < kTolerance);
    }
  }
}

TEST_CASE(
    "any partition of the keys, with empty parts and in any order, merges to the same result") {
  for (std::uint64_t seed = 0; seed < 4 * kSeeds; ++seed) {
    const Sample s = random_sample(seed);
    Random random(seed, "partition");
    std::vector<Range> parts{{0, 0}};
    while (parts.back().end < s.problem.keys) {
      const Index begin = parts.back().end;
      parts.push_back({begin, std::min(begin + random.below(4), s.problem.keys)});
    }
    shuffle(parts, random);
    const Outputs whole = fast_attention(s.problem, s.inputs);
    const Outputs merged = split_attention(s.problem, s.inputs, parts);
    CHECK(distance(merged[Operand::o], whole[Operand::o]) < kTolerance);
    CHECK(distance(merged[Operand::lse], whole[Operand::lse]) < kTolerance);
  }
}

TEST_CASE("O is linear in V") {
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    Sample s = random_sample(seed);
    const Tensor first = s.inputs[Operand::v];
    const Tensor second = Random(seed, "second").normal(first.shape());
    const auto output = [&](const Tensor& v) {
      s.inputs[Operand::v] = v;
      return fast_attention(s.problem, s.inputs)[Operand::o];
    };
    const auto combine = [](Tensor a, const Tensor& b) {
      for_each_position(a.shape(), [&](const Position& at) { a[at] = 2.5 * a[at] - 0.75 * b[at]; });
      return a;
    };
    CHECK(distance(output(combine(first, second)), combine(output(first), output(second))) <
          kTolerance);
  }
}

TEST_CASE("a packed batch equals separate calls") {
  const std::array options{"", "-br", "-tl", "-w2,1", "-br-w3,x-alibi", "-cap2-alibi"};
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    const Sample s = sample(fmt::format("fp32/d4/q3,0,140,2,5-k5,2,9,0,133-h4x2{}/normal",
                                        options.at(seed % options.size())),
                            seed);
    const Problem& p = s.problem;
    const Outputs packed = fast_attention(p, s.inputs);

    for (Index n = 0; n < p.sequences(); ++n) {
      const std::vector<Index> queries = indices({p.cu_seqlens_q[n], p.cu_seqlens_q[n + 1]});
      const std::vector<Index> keys = indices({p.cu_seqlens_k[n], p.cu_seqlens_k[n + 1]});
      Problem single = p;
      single.cu_seqlens_q = single.cu_seqlens_k = {};
      single.queries = std::ssize(queries);
      single.keys = std::ssize(keys);
      if (!p.alibi_slopes.empty()) {
        single.alibi_slopes.assign(p.alibi_slopes.begin() + n * p.heads,
                                   p.alibi_slopes.begin() + (n + 1) * p.heads);
      }
      Inputs rows_alone;
      for (const Operand input : kChannelInputs) {
        rows_alone[input] = take_rows(s.inputs[input], is_key_side(input) ? keys : queries);
      }
      const Outputs alone = fast_attention(single, rows_alone);
      for (const Operand output : kOutputs) {
        if (!packed[output]) continue;
        const auto& rows = is_key_side(output) ? keys : queries;
        CHECK(distance(take_rows(packed[output], rows), alone[output]) < kTolerance);
      }
    }
  }
}

}  // namespace
}  // namespace attncheck::test
