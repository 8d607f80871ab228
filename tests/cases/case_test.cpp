#include "oracle/fast.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

TEST_CASE("an id says what the case is") {
  const std::string id =
      "x/bf16/d40/q3,0,7+2-k5,1,0-h6x2-tl-w4,x-scalem0.5-cap30-alibi-split3-det-bhsd-hugepad/tied";
  const Case c = parse_case(id);
  const Problem& p = c.problem;
  CHECK(c.id() == id);
  CHECK((p.dtype == DType::bf16 && p.head_size == 40 && p.heads == 6 && p.kv_heads == 2));
  CHECK((p.cu_seqlens_q == std::vector<Index>{0, 3, 3, 10} && p.queries == 12));
  CHECK((p.cu_seqlens_k == std::vector<Index>{0, 5, 6, 6} && p.keys == 6));
  CHECK((p.causal == Causal::top_left && p.window.left == 4 && p.window.right == -1));
  CHECK((p.scale == -0.5 && p.softcap == 30 && p.alibi_slopes.size() == 18));
  CHECK((c.problem.splits == 3 && c.problem.deterministic && c.pattern == "tied"));
  CHECK((c.placement.kind == Placement::Kind::bhsd && c.placement.huge_padding));
}

TEST_CASE("a bad id is refused, with the part that is wrong") {
  const auto cause = [](const char* id) { return refusal([&] { parse_case(id); }); };
  CHECK(mentions(cause("tail"), "not of the form"));
  CHECK(mentions(cause("x/fp8/d8/q1-k1/normal"), "'fp8'"));
  CHECK(mentions(cause("x/fp16/d8/q1-k1-upside/normal"), "'upside'"));
  CHECK(mentions(cause("x/fp16/d8/q1-k1/odd"), "pattern 'odd'"));
  CHECK(mentions(cause("x/fp16/d8/q1-k1-h6x4/normal"), "not a multiple"));
  CHECK(mentions(cause("x/fp16/d8/q1,2-k1/normal"), "cu_seqlens_k has 0"));
  CHECK(mentions(cause("x/fp16/d8/q1-k1-far31.q.row/normal"), "at least two"));
  CHECK(mentions(cause("x/fp16/d8/q1-k1-split5000/normal"), "limit"));
  CHECK(mentions(cause("x/fp16/d8/q2000000000-k1/normal"), "limit"));
  CHECK(mentions(cause("x/fp16/d8/q1-k1-b2000000000-h2000000000-alibi/normal"), "limit"));
}

TEST_CASE("values follow from the id and the seed, and are exact in the type") {
  const Sample s = sample("bf16/d8/q5-k9/normal", 3);
  CHECK(s.inputs[Operand::q] == sample("bf16/d8/q5-k9/normal", 3).inputs[Operand::q]);
  CHECK(s.inputs[Operand::q] != sample("bf16/d8/q5-k9/normal", 4).inputs[Operand::q]);
  CHECK(std::ranges::all_of(s.inputs[Operand::k].values(),
                            [](double x) { return round_to(DType::bf16, x) == x; }));
}

TEST_CASE("the patterns give the scores that they promise") {
  const auto lse = [](const char* id) {
    const Sample s = sample(id);
    return fast_attention(s.problem, s.inputs)[Operand::lse][{}];
  };
  CHECK(lse("fp16/d64/q1-k9/flat") == doctest::Approx(std::log(9)));
  CHECK(lse("fp16/d64/q1-k9/shifted") == doctest::Approx(200).epsilon(0.03));
  CHECK(lse("bf16/d128/q1-k9/low-scores") == doctest::Approx(-200).epsilon(0.03));
  CHECK(lse("fp16/d64/q1-k9/tiny-sum") == doctest::Approx(-18).epsilon(0.2));
  CHECK(lse("fp16/d256/q1-k9/very-low-scores") == doctest::Approx(-60'000).epsilon(0.01));
  CHECK(lse("bf16/d64/q1-k9/huge-scores") > 1e11);
  CHECK(lse("fp16/d8/q1-k4-scale1/worked") == doctest::Approx(4.18518245260381254).epsilon(1e-14));

  const Sample tied = sample("bf16/d64/q1-k40/tied");
  Intermediates<double> steps(tied.problem);
  fast_attention(tied.problem, tied.inputs, &steps);
  CHECK(std::ranges::count(steps.p.values(), std::ranges::max(steps.p.values())) == 4);
}

}  // namespace
}  // namespace attncheck::test
