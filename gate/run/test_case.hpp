// One case that is to be run, whether it is generated or comes from a file.
#pragma once

#include <functional>

#include "cases/files/problem_file.hpp"
#include "cases/traits.hpp"
#include "gate/judge/judge.hpp"

namespace attncheck {

class JudgedCase;

struct TestCase {
  std::string id;
  std::string family;
  Setup setup;
  std::optional<Case> generated;
  std::function<Inputs()> inputs;  // made on demand, since a suite's would not all fit in memory
  std::vector<std::string> notes;  // that its result starts with
  /// May add to the result while the judge and the outputs are still at hand. May be empty.
  std::function<void(const JudgedCase&, CaseResult&)> inspect;
  std::shared_ptr<const Solution> solution;  // if the inputs lack K and V

  [[nodiscard]] Criteria criteria(Profile profile) const {
    if (generated) return {profile, expectation_of(*generated, profile)};
    Criteria own = own_tensors(profile);
    own.solution = solution;
    return own;
  }

  [[nodiscard]] CaseResult not_run() const {
    return {.id = id,
            .family = family,
            .problem = setup.problem,
            .notes = notes,
            .lost_property = generated && !has_property_of_family(*generated)};
  }
};

inline TestCase make_test_case(const Case& c, std::uint64_t seed) {
  return {c.id(), c.family, c, c, [c, seed] { return make_inputs(c, seed); }};
}

inline std::vector<TestCase> make_test_cases(const std::vector<Case>& cases, std::uint64_t seed) {
  std::vector<TestCase> tests;
  tests.reserve(cases.size());
  for (const Case& c : cases) tests.push_back(make_test_case(c, seed));
  return tests;
}

/// The one case of a tensor file, which must outlive it.
inline TestCase make_test_case(const ProblemFile& file) {
  return {.id = "input",
          .family = "input",
          .setup = {file.problem},
          .inputs = [&file] { return file.inputs; },
          .notes = file.notes};
}

}  // namespace attncheck
