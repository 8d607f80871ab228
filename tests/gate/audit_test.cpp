// The audit's claims on the ci suite, in short form.

#include <fmt/ranges.h>

#include <atomic>

#include "cases/suites.hpp"
#include "gate/run/judged_case.hpp"
#include "gate/subjects/model_subject.hpp"
#include "gate/tools/audit/rules.hpp"
#include "gate/tools/audit/topics.hpp"
#include "support/parallel.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

constexpr std::uint64_t kSeed = 77;

CaseResult run(const Model& model, const Case& c, Profile profile = Profile::strict) {
  ModelSubject subject(model, model_capabilities(c.problem));
  return JudgedCase(make_test_case(c, kSeed), subject, {profile, kSeed}).result;
}

std::vector<Case> ci_for_all_models() {
  std::vector<Case> all;
  for (const Capabilities& subject :
       {model_capabilities({}), merge_capabilities(), fp8_capabilities()}) {
    std::ranges::move(make_suite(Suite::ci, subject), std::back_inserter(all));
  }
  return all;
}

TEST_CASE("no correct kernel is failed on ci, under its own profile") {
  const std::vector<Case> cases = ci_for_all_models();
  const std::span<const Variant> variants = all_variants();
  CHECK(variants.size() >= 12);
  std::vector<std::string> refused(cases.size());
  std::atomic<int> runs = 0;
  parallel_for(std::ssize(refused), [&](Index n) {
    const Case& c = cases[n];
    const Variant& variant = variants[mix(n, "variant") / 7 % variants.size()];
    if (!variant.applies_to(c.problem) || is_beyond(c, variant.profile)) return;
    ++runs;
    if (!run({variant.method}, c, variant.profile).is_accepted()) {
      refused[n] = fmt::format("{} on {}\n", variant.name, c.id());
    }
  });
  CHECK(runs.load() > 1500);
  CHECK(fmt::format("{}", fmt::join(refused, "")) == "");
}

TEST_CASE("ci catches every fault but the one that is below rounding") {
  const std::vector<Case> cases = ci_for_all_models();
  const std::span<const FaultInfo> faults = all_faults();
  CHECK(faults.size() >= 45);
  std::vector<std::string> missed(faults.size());
  parallel_for(std::ssize(faults), [&](Index n) {
    const Fault fault = faults[n].fault;
    const auto catches = [&](const Case& c) {
      return is_tried_on(faults[n], c) && run({.fault = fault}, c).verdict == Verdict::fail;
    };
    if (fault != Fault::epsilon_in_sum && std::ranges::none_of(cases, catches)) {
      missed[n] = fmt::format("{}\n", faults[n].name);
    }
  });
  CHECK(fmt::format("{}", fmt::join(missed, "")) == "");
}

TEST_CASE("each profile is needed: the one before it fails its kernels") {
  const auto needs = [](const Method& method, Profile profile, const char* id) {
    const Case c = parse_case(id);
    CAPTURE(id);
    CHECK(run({method}, c, profile).verdict == Verdict::pass);
    CHECK(run({method}, c, Profile(int(profile) - 1)).verdict == Verdict::fail);
  };
  needs({.prescale = Prescale::q}, Profile::relaxed, "t/bf16/d48/q128-k128/sharp");
  needs({.tf32 = true}, Profile::relaxed, "t/fp32/d64/q64-k64/normal");
  needs({.rows = 32, .narrow_gradients = true}, Profile::loose, "t/bf16/d32/q4096-k64/normal");
  needs({.keys = 16, .half_accumulators = true}, Profile::half, "t/fp16/d64/q64-k1024/normal");
}

TEST_CASE("eager admits scores in 16 bits, and still sees a scale that is 2% off") {
  const Method method = std::ranges::find(all_variants(), "eager", &Variant::name)->method;
  const Case c = parse_case("t/bf16/d48/q200-k300/sharp");
  CHECK(run({method}, c, Profile::eager).verdict == Verdict::pass);
  CHECK(run({method}, c, Profile::strict).verdict == Verdict::fail);
  CHECK(run({method, Fault::wrong_scale, 1.02}, c, Profile::eager).verdict == Verdict::fail);
  CHECK_FALSE(admits(Profile::eager, Profile::loose));
  CHECK_FALSE(admits(Profile::half, Profile::eager));
}

TEST_CASE("the statistical test sees what the bound does not, and only on inputs that qualify") {
  const auto failed_check = [](Fault fault, const char* id) {
    const CaseResult result = run({{}, fault}, parse_case(id));
    return result.findings.empty() ? std::nullopt : std::optional(result.findings.front().check);
  };
  for (const Fault fault : {Fault::truncated_outputs, Fault::truncated_p, Fault::truncated_ds}) {
    CHECK(failed_check(fault, "t/bf16/d64/q200-k300/normal") == Check::statistical);
  }
  CHECK(failed_check(Fault::narrow_o, "t/bf16/d32/q64-k4096/normal") == Check::statistical);
  for (const char* id : {"t/bf16/d64/q200-k300/flat", "t/bf16/d64/q200-k300-scale0.01/normal",
                         "t/bf16/d64/q200-k300-cap1/normal"}) {
    CHECK_FALSE(run({}, parse_case(id)).tensors.front().statistics.has_value());
  }
}

TEST_CASE("the predicted deviation is near the real one") {
  for (const char* id : {"t/fp16/d64/q200-k300/normal", "t/bf16/d64/q200-k300-br-h4x2/normal"}) {
    for (const TensorResult& tensor : run({{.uses_rounded_p = true}}, parse_case(id)).tensors) {
      if (tensor.output == Operand::lse) continue;
      CAPTURE(name_of(tensor.output));
      CHECK(tensor.statistics.value().rms_z > 0.5);
      CHECK(tensor.statistics.value().rms_z < 1);
    }
  }
}

TEST_CASE("a 16-bit delta is seen only because the kernel's own O is known") {
  for (const char* id : {"fp16/d32/q64-k64-w0,0/normal", "bf16/d32/q64-k64-w0,0/normal"}) {
    const Sample s = sample(id);
    Outputs got = Model{{}, Fault::narrow_delta}.run(s.problem, s.inputs);
    const Judge judge(s.problem, s.inputs, {});
    CHECK(judge.verdict_on(got).scope().starts_with("dQ only"));
    got[Operand::o] = {};
    CHECK(judge.verdict_on(got).findings.empty());
  }
}

TEST_CASE("every rule accepts the rounded truth, and rejects NaN and zeros in O") {
  const Sample s = sample("fp16/d16/q20-k30/normal");
  const PeerReferences references(s.problem, s.inputs);
  for (const Rule& rule : make_rules(Tolerance{1e-2, 1e-2})) {
    CAPTURE(rule.name);
    Tensor o = references.truth[Operand::o];
    for (double& x : o.values()) x = round_to(DType::fp16, x);
    CHECK(rule.accepts(references, Operand::o, o));
    o[{}] = NAN;
    CHECK_FALSE(rule.accepts(references, Operand::o, o));
    CHECK_FALSE(rule.accepts(references, Operand::o, Tensor(o.shape())));
  }
}

}  // namespace
}  // namespace attncheck::test
