#include "gate/tools/bench.hpp"

#include <fmt/format.h>

#include "cases/suites.hpp"
#include "support/errors.hpp"

namespace attncheck {
namespace {

// Heads times head size, as in the FlashAttention-2 paper.
constexpr Index kHiddenSize = 2048;

constexpr std::array kOtherShapes{
    // Lengths just past a tile, and far from one.
    "d64/q1025-k1025-b8-h32", "d128/q2049-k2049-b8-h16-br", "d128/q3000-k3000-h16",
    // Too few blocks to fill a GPU.
    "d128/q8192-k8192", "d128/q128-k16384", "d128/q1-k16384-h8"};

std::vector<Case> grid(const Capabilities& subject) {
  std::vector<std::string> shapes;
  for (const char* mask : {"", "-br"}) {
    for (const Index size : {64, 128, 256}) {
      for (const Index length : {512, 2048, 8192}) {
        for (const Index batch : {1, 8}) {
          shapes.push_back(fmt::format("d{0}/q{1}-k{1}-b{2}-h{3}{4}", size, length, batch,
                                       kHiddenSize / size, mask));
        }
      }
    }
  }
  shapes.insert(shapes.end(), kOtherShapes.begin(), kOtherShapes.end());

  std::vector<Case> cases;
  for (const std::string& shape : shapes) {
    Case c = parse_case(fmt::format("bench/fp16/{}/normal", shape));
    static_cast<Setup&>(c) = fit(c, subject);
    if (std::ranges::count(cases, c.id(), &Case::id) == 0) cases.push_back(c);
  }
  return cases;
}

}  // namespace

std::vector<Case> bench_cases(const Capabilities& subject, const std::vector<std::string>& globs) {
  std::vector<Case> cases = select_from(grid(subject), globs, "the benchmark's grid");
  for (const Case& c : cases) {
    const Problem& p = c.problem;
    if (p.packed() || p.window.limited() || !p.alibi_slopes.empty() ||
        c.placement.kind > Placement::Kind::bhsd) {
      throw InputError(
          "bench cannot time {}: it takes no packed batch, window, ALiBi or special strides",
          c.id());
    }
  }
  return cases;
}

TestCase timed_case(const Case& c, int repeats, Bench& bench) {
  Case one = c;
  one.problem.batch = one.problem.kv_heads = 1;
  one.problem.heads = c.problem.group();
  one.timing = {repeats, int(c.problem.batch), int(c.problem.kv_heads)};
  TestCase test = make_test_case(one, bench.report.seed);
  test.id = c.id();
  test.inspect = [whole = c.problem, &bench](const JudgedCase& judged, CaseResult& result) {
    result.problem = whole;
    if (result.is_accepted()) bench.passes[result.id] = judged.passes;
  };
  return test;
}

}  // namespace attncheck
