#include "gate/subjects/appending.hpp"

#include <fmt/format.h>

namespace attncheck {

void check_appended(const StoredCall& stored, Operand cache, const Tensor& after,
                    KernelResult& result) {
  const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  const Tensor& before = stored[cache];
  const Tensor expected = stored.after_appending(cache);
  Index wrong = 0;
  Index strays = 0;
  Position first;
  for_each_position(expected.shape(), [&](const Position& at) {
    if (same(after[at], expected[at])) return;
    if (wrong++ == 0) first = at;
    strays += Index(same(before[at], expected[at]));
  });
  if (wrong == 0) return;
  result.findings.push_back(
      {Check::appended, std::string(symbol_of(cache)), wrong,
       fmt::format("{} elements of the cache are wrong after appending, {} of them outside the new "
                   "rows; first at {}: got {:.6g}, true {:.6g}",
                   wrong, strays, position_text(first), after[first], expected[first])});
  if (strays > 0) result.fault = Fault::append_misplaced;
  if (std::ranges::equal(after.values(), before.values(), same)) {
    result.fault = Fault::append_not_written;
  }
}

}  // namespace attncheck
