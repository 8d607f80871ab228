#include "results/wrong_elements.hpp"

#include <fmt/ranges.h>

#include "tests/support.hpp"

namespace attncheck::test {
namespace {

template <class Wrong>
std::string place(const char* shape, Operand output, const Wrong& is_wrong) {
  const Problem problem = parse_case(fmt::format("t/fp16/d16/{}/normal", shape)).problem;
  WrongElements wrong;
  for_each_position(shape_of(problem, output), [&](const Position& at) {
    if (is_wrong(at)) wrong.add(at);
  });
  return fmt::format("{}", fmt::join(wrong.describe(problem, output), "; "));
}

TEST_CASE("errors that are everywhere have no place") {
  CHECK(place("q70-k9-b2-h3", Operand::o, [](Position) { return true; }) == "");
  CHECK(place("q70-k9-b2-h3", Operand::o,
              [](Position at) { return (at.row + at.column) % 3 == 0; }) == "");
}

TEST_CASE("one element has a sequence, a head and a row") {
  CHECK(place("q70-k9-b2-h3", Operand::dq, [](Position at) {
          return at == Position{1, 2, 5, 3};
        }) == "sequence 1; head 2; row 5");
}

TEST_CASE("in a packed batch, rows count from the start of their sequence") {
  const auto ends = [](Position at) { return at.row == 69 || at.row == 199; };
  CHECK(place("q70,130,4-k1,1,1", Operand::o, ends) ==
        "sequences 0 to 1; the last tile; rows 69, 129");
  CHECK(place("q1,1-k0,5", Operand::dv, [](Position at) { return at.row == 0; }) ==
        "sequence 1; key 0");
  CHECK(place("q3+2-k3+0", Operand::o, [](Position at) { return at.row >= 3; }) ==
        "the rows after the last sequence");
}

}  // namespace
}  // namespace attncheck::test
