#include "cases/tuning.hpp"

#include <fmt/format.h>

#include <map>

#include "cases/patterns.hpp"

namespace attncheck {

std::vector<Case> cases_for_configuration(Index configuration, const Capabilities& subject) {
  std::vector<Case> cases;
  for (const char* mask : {"", "-br"}) {
    // A tuner may leave out tiles that are longer than the sequence. One more than 256 still ends
    // inside a tile of 128 when it is rounded up to a multiple of 64.
    Case c = parse_case(fmt::format("tuning/fp16/d64/q257-k257-h2{}/normal", mask));
    static_cast<Setup&>(c) = fit(c, subject);
    if (c.problem.quantised()) c.pattern = pattern_for_fp8(c);
    c.configuration = configuration;
    if (cases.empty() || cases.front().id() != c.id()) cases.push_back(c);
  }
  return cases;
}

void spread_configurations(const Capabilities& subject, std::vector<Case>& suite) {
  const Index count = subject.configurations;
  if (count == 0) return;
  // Types and masks alternate through a suite, so each kind of case takes its own turns.
  std::map<std::pair<DType, Causal>, Index> turns;
  for (Case& c : suite) {
    Index& turn =
        turns.try_emplace({c.problem.dtype, c.problem.causal}, &c - suite.data()).first->second;
    c.configuration = 1 + turn++ % count;
  }
  for (Index n = 1; n <= count; ++n) {
    std::ranges::move(cases_for_configuration(n, subject), std::back_inserter(suite));
  }
}

}  // namespace attncheck
