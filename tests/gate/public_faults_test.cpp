// Faults from public reports: the right value on the small input of each, and that smoke catches it
// under its trigger and names it.

#include "cases/suites.hpp"
#include "gate/run/run.hpp"
#include "gate/subjects/model_subject.hpp"
#include "gate/tools/audit/host.hpp"
#include "gate/tools/audit/topics.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

/// The inputs of a case with Q = 0, dO = 1 and V = value(key).
Sample small_input(const std::string& id, const std::function<double(Index)>& value) {
  Sample s = sample(id + "/flat");
  std::ranges::fill(s.inputs[Operand::d_o].values(), 1);
  for_each_position(s.problem.value_shape(),
                    [&](const Position& at) { s.inputs[Operand::v][at] = value(at.row); });
  return s;
}

void check_small(const Sample& s, Fault fault, Operand output, Index elements, double right) {
  const Outputs truth = fast_attention(s.problem, s.inputs);
  for (const double x : truth[output].values().first(elements)) CHECK(x == doctest::Approx(right));
  const Judge judge(s.problem, s.inputs, {});
  CHECK_FALSE(judge.verdict_on(Model{}.run(s.problem, s.inputs)).is_suspect());
  CHECK(judge.verdict_on(Model{.fault = fault}.run(s.problem, s.inputs)).is_suspect(output));
}

void check_smoke_names(Fault fault, const Problem& like) {
  const Capabilities declared = model_capabilities(like);
  std::vector<Case> cases = make_suite(Suite::smoke, declared);
  std::erase_if(cases, [&](const Case& c) { return !is_tried_on(info_of(fault), c); });
  cases.resize(std::min<std::size_t>(cases.size(), 4));
  const auto open = [&] {
    return std::make_unique<ModelSubject>(Model{.fault = fault}, declared, reported_trigger(fault));
  };
  Report report;
  carry_out({open, [&](const Capabilities&) { return make_test_cases(cases, 0); }}, report);
  REQUIRE(report.causes().size() == 1);
  CHECK(report.causes().front().first.name == info_of(fault).name);
}

TEST_CASE("a V page is left from the previous step, at D = 256 with pages under 64 rows") {
  const Sample s = small_input("bf16/d256/q1-k64-page16", [](Index key) { return double(key); });
  check_small(s, Fault::stale_v_page, Operand::o, 256, 31.5);
  check_smoke_names(Fault::stale_v_page, s.problem);
}

TEST_CASE("dV is wrong only at D = 128, Dv = 96") {
  const Sample s = small_input("bf16/d128x96/q1-k1", [](Index) { return 1.0; });
  check_small(s, Fault::dv_channels_from_d, Operand::dv, 96, 1);
  check_smoke_names(Fault::dv_channels_from_d, s.problem);
}

TEST_CASE("V's descale is dropped") {
  Sample s = small_input("e4m3/d64/q1-k1-descale", [](Index) { return 2 * 0.5; });
  s.inputs[Operand::v_descale][{}] = 0.5;
  check_small(s, Fault::v_descale_dropped, Operand::o, 64, 1);
  check_smoke_names(Fault::v_descale_dropped, s.problem);
}

TEST_CASE(
    "NaN in an empty sequence is not put down to stale values, though only some paths give it") {
  const Conditions path = conditions_named({"4 sequences or more"});
  std::vector<Case> failing = make_suite(Suite::ci, all_capabilities());
  std::erase_if(failing, [&](const Case& c) {
    return !includes(conditions_of(c), path) || !is_tried_on(info_of(Fault::empty_row_nan), c) ||
           !fails_with(Fault::empty_row_nan, c, 1000);
  });
  const DiagnosisAudit audit = audit_diagnosis(Fault::empty_row_nan, path, failing, 1000);
  CHECK(audit.diagnosed > 3);
  CHECK(audit.wrong_causes == 0);
}

TEST_CASE("a packed sequence with queries and no keys gets stale values") {
  const Sample s = small_input("fp16/d64/q1,1-k0,1", [](Index) { return 1.0; });
  check_small(s, Fault::empty_sequence_stale, Operand::o, 64, 0);
  check_smoke_names(Fault::empty_sequence_stale, s.problem);
}

TEST_CASE(
    "in FP8, exact weights show an error in O of 1%, where the bound for normal values is blind to "
    "5%") {
  const auto passes = [](const char* id, double error) {
    const Sample s = sample(id);
    Outputs got = Model{}.run(s.problem, s.inputs);
    for (double& x : got[Operand::o].values()) x = round_to(DType::bf16, x * (1 + error));
    return Judge(s.problem, s.inputs, {}).verdict_on(got).findings.empty();
  };
  for (const char* id : {"e4m3/d128/q64-k512-descale/exact", "e5m2/d128/q64-k512-descale/exact",
                         "e4m3/d128/q64-k512/exact"}) {
    CAPTURE(id);
    CHECK(passes(id, 0));
    CHECK_FALSE(passes(id, 0.01));
  }
  CHECK(passes("e4m3/d128/q64-k512-descale/normal", 0.05));

  // Sinks are whole multiples of ln 2 too, as nearly as bf16 allows.
  CHECK(passes("e5m2/d128/q64-k512-h2-sinks-descale/exact", 0));
  CHECK_FALSE(passes("e5m2/d128/q64-k512-h2-sinks-descale/exact", 0.04));
}

TEST_CASE("in FP8, a query that sees only the first key is decided beside a sink") {
  const Case c = parse_case("sinks/e5m2/d128/q1-k700-b2-h8x2-tl-split2-sinks-descale/exact");
  for (std::uint64_t seed = 1000; seed < 1004; ++seed) {
    const Inputs inputs = make_inputs(c, seed);
    const Judge judge(c.problem, inputs, {}, {Profile::strict, expectation_of(c, Profile::strict)});
    const Model sink_first{.method = {.sink_first = true}};
    CHECK(judge.verdict_on(sink_first.run(c.problem, inputs)).verdict == Verdict::pass);
  }
}

}  // namespace
}  // namespace attncheck::test
