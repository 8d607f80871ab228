#include "cases/shrink.hpp"

#include "tests/support.hpp"

namespace attncheck::test {
namespace {

constexpr auto kLarge =
    "t/bf16/d128/q200,9-k300,7-h6x2-br-w40,x-cap5-alibi-split3-det-strided/sink";

TEST_CASE("shrinking keeps what the failure needs, and nothing else") {
  const auto least = [](const auto& fails) {
    return shrink(parse_case(kLarge), all_capabilities(), 100, fails).id();
  };
  CHECK(least([](const Case&) { return true; }) == "t/bf16/d8/q1-k1/normal");
  CHECK(least([](const Case&) { return false; }) == kLarge);
  CHECK(least([](const Case& c) { return c.problem.keys > 64 && c.problem.softcap > 0; }) ==
        "t/bf16/d8/q1-k75-cap5/normal");
}

TEST_CASE("shrinking keeps to its budget, and cases at other lengths to what the subject takes") {
  const Capabilities subject{.dtypes = {DType::fp32},
                             .head_sizes = {48},
                             .layouts = {Layout::bhsd},
                             .masks = {Causal::top_left},
                             .query_multiple = 32};
  const Case start = parse_case("t/fp32/d48/q1024-k1024-b8-tl-bhsd/low-scores");
  std::vector<Case> seen;
  shrink(start, subject, 5, [&](const Case& c) {
    seen.push_back(c);
    return true;
  });
  CHECK(seen.size() == 5);
  std::ranges::copy(at_other_lengths(start, subject), std::back_inserter(seen));
  CHECK(seen.size() == 10);
  for (const Case& c : seen) CHECK_FALSE(why_unsupported(c, subject).has_value());
}

}  // namespace
}  // namespace attncheck::test
