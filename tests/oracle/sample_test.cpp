#include "oracle/sample.hpp"

#include "gate/judge/sampling.hpp"
#include "oracle/exact.hpp"
#include "oracle/fast.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

TEST_CASE("sampled rows have the values that they have in the whole problem") {
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    const auto [whole, inputs] = random_sample(seed);
    std::vector<Index> rows;
    for (Index row = Index(seed) % std::min<Index>(whole.used_queries(), 2);
         row < whole.used_queries(); row += 3) {
      rows.push_back(row);
    }
    const Problem some = sample_of(whole, rows);
    const Outputs got = fast_attention(some, sample_of(inputs, some));
    const Outputs truth = exact_attention(whole, inputs);
    for (const Operand output : {Operand::o, Operand::lse, Operand::dq}) {
      CHECK(distance(got[output], sample_of(truth[output], some)) < 1e-9);
    }
  }
}

TEST_CASE("the smallest sample has both ends, and both sides of the first and last tile edges") {
  const std::vector<Index> rows = choose_rows({.queries = 100'100}, kLeastSampledRows, 3);
  CHECK(std::ssize(rows) == kLeastSampledRows);
  for (const Index row :
       {0, 15, 16, 31, 32, 63, 64, 127, 128, 255, 256, 100'095, 100'096, 100'099}) {
    CHECK(std::ranges::count(rows, row) == 1);
  }
}

}  // namespace
}  // namespace attncheck::test
