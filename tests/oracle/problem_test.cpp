#include "oracle/visibility.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

/// A word of 0s and 1s for each query.
std::string picture(const std::string& shape) {
  const Problem p = sample("fp16/d1/" + shape + "/normal").problem;
  std::string text;
  for (Index i = 0; i < p.queries; ++i) {
    if (i > 0) text += ' ';
    for (Index j = 0; j < p.keys; ++j) text += p.visible_keys({.row = i}).contains(j) ? '1' : '0';
  }
  return text;
}

TEST_CASE("causal masks are aligned as named") {
  CHECK(picture("q2-k4-br") == "1110 1111");
  CHECK(picture("q2-k4-tl") == "1000 1100");
  CHECK(picture("q4-k2-br") == "00 00 10 11");
  CHECK(picture("q4-k2-tl") == "10 11 11 11");
}

TEST_CASE("windows are inclusive, and keep their documented meaning with more queries than keys") {
  CHECK(picture("q1-k4-w1,0") == "0011");
  CHECK(picture("q3-k3-w0,1") == "110 011 001");
  CHECK(picture("q3-k3-br-w1,5") == "100 110 011");
  CHECK(picture("q5-k2-w0,x") == "11 11 11 11 01");
  CHECK(picture("q5-k2-wx,2") == "00 10 11 11 11");
}

TEST_CASE("each sequence of a packed batch has its own diagonal, and spare rows see nothing") {
  CHECK(picture("q1,1,2+1-k2,0,2+1-br") == "11000 00000 00100 00110 00000");
}

TEST_CASE("usage follows the window and the bias") {
  Sample s = sample("fp16/d1/q2-k5-w1,0/normal");
  const auto flags = [](const RowFlags& f) {
    return std::vector<int>(f.values().begin(), f.values().end());
  };
  CHECK(flags(find_usage(s.problem, s.inputs).keys) == std::vector{0, 0, 1, 1, 1});

  Tensor bias({1, 1, 1, 5});
  bias[{0, 0, 0, 2}] = bias[{0, 0, 0, 3}] = -HUGE_VAL;
  s.inputs[Operand::bias] = bias;
  CHECK(flags(find_usage(s.problem, s.inputs).keys) == std::vector{0, 0, 0, 0, 1});
  CHECK(flags(find_usage(s.problem, s.inputs).queries) == std::vector{0, 1});
}

TEST_CASE("a contradictory problem is refused with its cause") {
  const auto cause = [](const Problem& p) { return refusal([&] { validate(p); }); };
  CHECK(cause({}).empty());
  CHECK(mentions(cause({.heads = 6, .kv_heads = 4}), "6 heads of q are not a multiple of the 4"));
  CHECK(mentions(cause({.scale = NAN}), "scale"));
  CHECK(mentions(cause({.scale = 1e300}), "scale"));
  CHECK(mentions(cause({.softcap = -1}), "softcap"));
  CHECK(mentions(cause({.window = {-2, 0}}), "window"));
  CHECK(mentions(cause({.alibi_slopes = {1, 2}}), "alibi_slopes has 2 values"));
  CHECK(mentions(cause({.queries = 5, .cu_seqlens_q = {0, 4, 3}, .cu_seqlens_k = {0, 1, 1}}),
                 "cu_seqlens_q falls from 4 to 3 at entry 2"));
  CHECK(
      mentions(cause({.cu_seqlens_q = {0, 1}, .cu_seqlens_k = {0, 2}}), "cu_seqlens_k ends at 2"));
  CHECK(mentions(cause({.cu_seqlens_q = {0, 1}}), "cu_seqlens_k has 0"));
  CHECK(mentions(cause({.queries = Index{1} << 40}), "limit"));
  CHECK(mentions(cause({.queries = 1 << 24, .keys = 1 << 24}), "limit"));
}

}  // namespace
}  // namespace attncheck::test
