#include "gate/run/test_case.hpp"

#include <fmt/format.h>

#include <cstring>
#include <utility>

#include "gate/judge/sampling.hpp"
#include "oracle/sample.hpp"
#include "support/digest.hpp"

namespace attncheck {
namespace {

/// Enough for the emulator to run a kernel that uses one thread of each warp.
double default_seconds(const Problem& problem) {
  return 30 + 2e-6 * problem.work();
}

bool same_bits(const Tensor& a, const Tensor& b) {
  if (!a || !b) return !a && !b;
  return std::memcmp(a.values().data(), b.values().data(), a.values().size_bytes()) == 0;
}

void compare_bits(const Outputs& first, const Outputs& second, CaseResult& result) {
  for (const Operand output : kOutputs) {
    if (same_bits(first[output], second[output])) continue;
    result.findings.push_back({Check::repeatable, std::string(symbol_of(output)), 0,
                               "differs between two runs in deterministic mode"});
  }
}

/// The outputs that both runs gave, and in whose judged rows they differ.
std::vector<std::string_view> differences(const Problem& problem, const Conventions& conventions,
                                          const Outputs& first, const Outputs& second) {
  const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  std::vector<std::string_view> symbols;
  for (const Operand output : kOutputs) {
    const Tensor& a = first[output];
    const Tensor& b = second[output];
    if (!a || !b) continue;
    Shape judged = a.shape();
    judged.rows = judged_rows(problem, output, conventions);
    bool differs = false;
    for_each_row(judged, [&](Index n, Index h, Index i) {
      differs = differs || !std::ranges::equal(a.row(n, h, i), b.row(n, h, i), same);
    });
    if (differs) symbols.push_back(symbol_of(output));
  }
  return symbols;
}

}  // namespace

Criteria TestCase::criteria(Profile profile) const {
  return generated ? Criteria{profile, expectation_of(*generated, profile)} : own_tensors(profile);
}

TestCase make_test_case(const Case& c, std::uint64_t seed) {
  return {c.id(), c.family, c, c, [c, seed] { return make_inputs(c, seed); }};
}

JudgedCase::JudgedCase(const TestCase& test, Subject& subject, const CaseOptions& options,
                       Deviations deviations)
    : result(test.not_run()), inputs(test.inputs()) {
  const SubjectInfo& info = subject.info();
  if (!info.capabilities.has(Feature::backward)) inputs[Operand::d_o] = {};
  result.backward = inputs.backward();

  std::optional<std::string> unsupported = why_unsupported(test.setup, info.capabilities);
  if (inputs[Operand::bias]) {
    unsupported = "a kernel cannot be given a mask or bias tensor; `check` takes them";
  }
  if (unsupported) {
    result.verdict = Verdict::unsupported;
    result.detail = *unsupported;
    return;
  }

  // A supported setup may still need other words: on a square problem, the declared alignment.
  const Setup setup = fit(test.setup, info.capabilities);
  const std::optional<Problem> sample = choose_sample(setup.problem, options.rows, options.seed);
  if (sample) {
    sampled_inputs_ = sample_of(inputs, *sample);
    result.sampled_rows = sample->sample.rows;
  }
  judge.emplace(sample.value_or(setup.problem), sampled_inputs_ ? *sampled_inputs_ : inputs,
                info.conventions, test.criteria(options.profile), deviations);
  ptxemu::Settings settings = options.settings;
  settings.schedule_seed = mix(options.seed, "schedule of " + test.id);
  if (settings.seconds == 0) settings.seconds = default_seconds(setup.problem);
  run(test, subject, setup, settings);
}

/// Kernels may read garbage if they then mask it, so the test is whether other garbage changes the
/// result. A run that was right with NaN gets huge values, which max does not swallow. One that was
/// wrong gets zeros, since huge values could make the same NaN.
void JudgedCase::check_garbage(Subject& subject, const Setup& setup, ptxemu::Settings settings,
                               const KernelResult& first) {
  settings.poison = result.is_suspect() ? ptxemu::Poison::zero : ptxemu::Poison::huge;
  const KernelResult second = subject.execute(setup, inputs, settings);
  hung |= second.hung;
  const auto changed =
      differences(setup.problem, subject.info().conventions, first.outputs, second.outputs);
  if (changed.empty() && first.stopped == second.stopped) return;

  const std::string effect = changed.empty() ? "whether the kernel runs to its end"
                                             : fmt::format("{}", fmt::join(changed, ", "));
  std::vector<Finding> findings = first.garbage_reads;
  findings.front().message = fmt::format(
      "uninitialised data decides {}{}; {}", effect,
      findings.size() > 1 ? ", through one or more of these reads" : "", findings.front().message);
  result.findings.insert(result.findings.begin(), findings.begin(), findings.end());
}

void JudgedCase::run(const TestCase& test, Subject& subject, const Setup& setup,
                     const ptxemu::Settings& settings) {
  std::optional<std::string> not_run;
  std::optional<std::string> declined;
  const auto execute = [&](const ptxemu::Settings& these) {
    KernelResult returned = subject.execute(setup, inputs, these);
    hung |= returned.hung;
    not_run = returned.not_run;
    declined = returned.unsupported;
    result.kernels = returned.kernels;
    result.splits = returned.splits;
    result.findings = returned.findings;
    passes = returned.passes;
    if (result.counts.empty()) result.counts = returned.counts;
    outputs = sampled_inputs_ ? take_sample(setup.problem, judge->problem(), judge->conventions(),
                                            returned.outputs, result.findings)
                              : returned.outputs;
    judge->examine(outputs, result);
    // A read that races with its write may come first, and is not reported twice.
    const bool races = std::ranges::count(result.findings, Check::race, &Finding::check) > 0;
    if (!returned.garbage_reads.empty() && !races && !hung && !not_run) {
      check_garbage(subject, setup, these, returned);
    }
    return std::move(returned.outputs);
  };
  const auto is_clean = [&] { return !result.is_suspect() && !not_run && !declined; };

  const Outputs first = execute(settings);
  if (is_clean() && setup.problem.deterministic) {
    ptxemu::Settings reordered = settings;
    reordered.schedule_seed = mix(settings.schedule_seed, "again");
    const Outputs second = execute(reordered);
    if (is_clean()) compare_bits(first, second, result);
  }
  const bool huge_scores =
      test.generated && pattern_named(test.generated->pattern).scores == Scores::huge;
  if (is_clean() && huge_scores && subject.info().device.kind == DeviceKind::emulator) {
    ptxemu::Settings separate = settings;
    separate.fuse = false;
    execute(separate);
    if (!is_clean()) {
      result.notes.emplace_back("only when mul and add are not fused, as PTX allows");
    }
  }

  if (result.findings.empty() && declined) {
    result.verdict = Verdict::unsupported;
    result.expected = true;
    result.detail = *declined;
  } else if (result.findings.empty() && not_run) {
    result.detail = *not_run;
  } else {
    judge->decide(result);
    if (sampled_inputs_) qualify_sampled(setup.problem, false, judge->conventions(), first, result);
  }
}

}  // namespace attncheck
