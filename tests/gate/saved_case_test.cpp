// A case that is written to a file must be the same problem when it is read, whole or in slices.

#include <unistd.h>

#include <filesystem>

#include "cases/files/writers.hpp"
#include "cases/suites.hpp"
#include "gate/model/model.hpp"
#include "gate/run/saved.hpp"
#include "gate/tools/audit/topics.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

class SavedCase {
 public:
  SavedCase(const Case& c, const Model& model) : problem(c.problem), inputs(make_inputs(c, 0)) {
    if (problem.dropout > 0) inputs[Operand::keep] = model.draw_keep_mask(problem, 0);
    outputs = model.run(problem, inputs);
    write_case_file(path_, problem, inputs, outputs);
  }
  SavedCase(const SavedCase&) = delete;
  SavedCase& operator=(const SavedCase&) = delete;
  ~SavedCase() { std::filesystem::remove(path_); }

  [[nodiscard]] CaseResult check(Slicing slicing) const {
    SavedOutputsCheck check{.file = {.layout = Layout::bshd, .slicing = slicing},
                            .diagnose = false};
    for (const Option& option : all_options()) {
      if (option.describes_files() && option.is_used(problem)) {
        check.file.values[option.name] = option.field.get(problem);
      }
    }
    return check_saved([&] { return load_tensor_file(path_, check.file); }, check).cases.at(0);
  }

  Problem problem;
  Inputs inputs;
  Outputs outputs;

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / fmt::format("attncheck-{}.safetensors", getpid());
};

/// The bound allows for the worst rounding of any dequantised value, so a slice's may be tighter.
void check_alike(const Problem& problem, const CaseResult& whole, const CaseResult& sliced) {
  CHECK(whole.verdict == sliced.verdict);
  REQUIRE(whole.tensors.size() == sliced.tensors.size());
  for (std::size_t n = 0; n < whole.tensors.size(); ++n) {
    const auto expected = doctest::Approx(whole.tensors[n].worst_ratio).epsilon(1e-3);
    CHECK(sliced.tensors[n].worst_ratio >= expected);
    if (!problem.descales) CHECK(sliced.tensors[n].worst_ratio == expected);
  }
}

TEST_CASE("the model's outputs pass when they are read back, for every feature") {
  int count = 0;
  for (const Capabilities& subject :
       {all_capabilities(), fp8_capabilities(), merge_capabilities()}) {
    for (const Case& c : make_suite(Suite::smoke, subject)) {
      if (all_topics()[kDense].has(c.problem) || c.problem.work() > 2e7) continue;
      CAPTURE(c.id());
      ++count;
      const SavedCase saved(c, {});
      const CaseResult whole = saved.check(Slicing::never);
      CHECK_FALSE(whole.is_suspect());
      if (!saved.inputs.backward()) check_alike(c.problem, whole, saved.check(Slicing::always));
    }
  }
  CHECK(count > 100);
}

TEST_CASE("a fault fails in slices as it does whole") {
  for (const auto& [id, fault] : std::to_array<std::pair<const char*, Fault>>(
           {{"bf16/d32/q2-k70-used70,0,33-h4x2-br-page16", Fault::first_table_row},
            {"e4m3/d32/q3-k40-b2-h4x2-descale", Fault::first_descale},
            {"fp16/d32/q1-k70-used70,9-h4x2-alibi-sinks-page5", Fault::sink_of_kv_head}})) {
    CAPTURE(id);
    const SavedCase saved(parse_case(fmt::format("x/{}/normal", id)), {.fault = fault});
    const CaseResult sliced = saved.check(Slicing::always);
    CHECK(sliced.verdict == Verdict::fail);
    check_alike(saved.problem, saved.check(Slicing::never), sliced);
  }
}

}  // namespace
}  // namespace attncheck::test
