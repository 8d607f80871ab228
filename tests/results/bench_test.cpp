#include "results/bench.hpp"

#include <numeric>

#include "gate/tools/bench.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

TEST_CASE("times are summed up by their median and their tail") {
  std::vector<double> samples(100);
  std::iota(samples.rbegin(), samples.rend(), 1);
  CHECK(summarise(samples).median == 50.5);
  CHECK(summarise(samples).tail == 95);
  CHECK(summarise({9, 1, 2}).median == 2);
  CHECK(summarise({9, 1, 2}).tail == 9);
}

TEST_CASE("operations are counted under the diagonal") {
  const auto count = [](const std::string& shape) {
    return forward_operations(parse_case("x/fp16/d8/" + shape + "/normal").problem) / (4 * 8);
  };
  CHECK(count("q16-k16-b2-h3") == 6 * 256);
  CHECK(count("q16-k16-br") == 128);
  CHECK(count("q4-k16-br") == 64 - 8);
  CHECK(count("q4-k16-tl") == 8);
  CHECK(count("q16-k4-br") == 8);
  CHECK(count("q16-k4-tl") == 64 - 8);
}

TEST_CASE("the benchmark's grid has each head size, length and batch, with and without a mask") {
  CHECK(bench_cases(all_capabilities(), {}).size() == 3 * 3 * 2 * 2 + 6);
  CHECK(bench_cases(all_capabilities(), {"*/d256/q8192-k8192-b8-h8*"}).size() == 2);
}

}  // namespace
}  // namespace attncheck::test
