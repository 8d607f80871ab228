// Each row of the table of options must work wherever the table is looped over.

#include "oracle/options.hpp"

#include "cases/shrink.hpp"
#include "results/problem_json.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

/// A plain case, with only what this option cannot go without.
Case case_for(const Option& option) {
  const std::map<std::string_view, std::string> needs{{"bias_gradient", "fp16/d8/q3-k5-bias.k"},
                                                      {"sink_gradient", "fp16/d8/q3-k5-sinks"},
                                                      {"descales", "e4m3/d8/q3-k5"},
                                                      {"scalar_descales", "e4m3/d8/q3-k5-descale"},
                                                      {"shared_pages", "fp16/d8/q3-k5-page2"},
                                                      {"evicted", "fp16/d8/q3-k5-w1,1"}};
  return parse_case("t/" +
                    (needs.contains(option.name) ? needs.at(option.name) : "fp16/d8/q3-k5-h2") +
                    "/normal");
}

/// That case, with a value of the option that is not neutral.
Case case_with(const Option& option) {
  const std::array<OptionValue, 5> values{true, Index{3}, 0.75, Causal::top_left, Window{4, -1}};
  Case c = case_for(option);
  option.field.set(c.problem, values.at(option.prototype().index()));
  return c;
}

TEST_CASE("each option comes back from a case id and from JSON, and leaves the others alone") {
  for (const Option& option : all_options()) {
    CAPTURE(option.name);
    const Case c = case_with(option);
    const Json json = problem_json(c.problem, WhichOptions::all);
    for (const Problem& p :
         {parse_case(c.id()).problem, problem_from_json(json, WhichOptions::all)}) {
      CHECK((option.field.get(p) == option.field.get(c.problem)));
      for (const Option& other : all_options()) {
        CHECK(other.is_used(p) == (&other == &option || other.is_used(case_for(option).problem)));
      }
    }
  }
}

TEST_CASE("each option is dropped for a subject that lacks its feature, and by shrinking") {
  for (const Option& option : all_options()) {
    CAPTURE(option.name);
    const Case c = case_with(option);
    Capabilities subject = c.problem.quantised() ? fp8_capabilities() : all_capabilities();
    CHECK(option.is_used(fit(c, subject).problem));
    CHECK_FALSE(option.is_used(shrink(c, subject, 100, [](const Case&) { return true; }).problem));
    if (!option.feature) continue;
    std::erase(subject.features, *option.feature);
    CHECK_FALSE(option.is_used(fit(c, subject).problem));
    CHECK(why_unsupported(c, subject).has_value());
  }
}

}  // namespace
}  // namespace attncheck::test
