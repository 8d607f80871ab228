#include "gate/run/judged_case.hpp"

#include <fmt/format.h>

#include <utility>

#include "cases/traits.hpp"
#include "gate/judge/row_scan.hpp"
#include "gate/judge/sampling.hpp"
#include "oracle/sample.hpp"
#include "results/acceptance.hpp"
#include "support/digest.hpp"

namespace attncheck {
namespace {

/// Enough for the emulator to run a kernel that uses one thread of each warp.
double default_seconds(const Problem& problem) {
  return 30 + 2e-6 * problem.work();
}

bool same_bits(const Tensor& a, const Tensor& b) {
  return std::ranges::equal(std::as_bytes(a.values()), std::as_bytes(b.values()));
}

std::optional<std::string> why_unsupported(const Setup& setup, const Inputs& inputs,
                                           const SubjectInfo& subject) {
  if (subject.is_recording) return std::nullopt;
  if (inputs[Operand::bias]) {
    return "a kernel cannot be given a mask or bias tensor; `check` takes them";
  }
  return why_unsupported(setup, subject.capabilities);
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

JudgedCase::JudgedCase(const TestCase& test, Subject& subject, const CaseOptions& options,
                       Deviations deviations)
    : result(test.not_run()),
      inputs(test.inputs()),
      subject_(subject),
      setup_(test.setup),
      accept_(options.accept) {
  const SubjectInfo& info = subject.info();
  if (!info.is_recording && !info.capabilities.has(Feature::backward)) inputs[Operand::d_o] = {};
  result.backward = inputs.backward();
  if (const auto why = why_unsupported(setup_, inputs, info)) {
    result.verdict = Verdict::unsupported;
    result.detail = *why;
    return;
  }
  // A supported setup may still need other words: on a square problem, the declared alignment.
  if (!info.is_recording) setup_ = fit(setup_, info.capabilities);

  const std::optional<Problem> sample = choose_sample(setup_.problem, options.rows, options.seed);
  if (sample) {
    unsampled_usage_ = find_usage(setup_.problem, inputs);
    sampled_inputs_ = sample_of(info.is_recording ? std::exchange(inputs, {}) : inputs, *sample);
    result.sampled_rows = sample->sample.rows;
  }
  judge.emplace(sample.value_or(setup_.problem), sampled_inputs_ ? *sampled_inputs_ : inputs,
                info.conventions, test.criteria(options.profile), deviations);

  ptxemu::Settings settings = options.settings;
  settings.schedule_seed = mix(options.seed, "schedule of " + test.id);
  if (settings.seconds == 0) settings.seconds = default_seconds(setup_.problem);
  examine(call(settings), settings);
  if (is_clean() && info.is_function) check_other_calls(settings);
  if (is_clean() && setup_.problem.deterministic) check_repeatable(settings);
  const bool huge_scores =
      test.generated && pattern_named(test.generated->pattern).scores == Scores::huge;
  const bool emulated = info.device.kind != DeviceKind::cuda && !result.kernels.empty();
  if (is_clean() && huge_scores && emulated) check_unfused(settings);
  decide();
}

KernelResult JudgedCase::call(const ptxemu::Settings& settings) {
  std::optional<Inputs> forward_only;
  if (inference_) forward_only.emplace(inputs)[Operand::d_o] = {};
  KernelResult returned = subject_.execute(setup_, forward_only ? *forward_only : inputs, settings);
  hung |= returned.hung;
  result.caveats.merge(returned.caveats);
  result.declined.merge(returned.declined);
  return returned;
}

void JudgedCase::examine(KernelResult returned, const ptxemu::Settings& settings) {
  not_run_ = returned.not_run;
  declined_ = returned.unsupported;
  result.kernels = returned.kernels;
  result.splits = returned.splits;
  result.findings = returned.findings;
  accept(result.findings);
  passes = returned.passes;
  if (result.counts.empty()) result.counts = returned.counts;

  outputs = std::exchange(returned.outputs, {});
  if (sampled_inputs_) {
    unsampled_outputs_ = std::move(outputs);
    outputs = take_sample(setup_.problem, judge->problem(), judge->conventions(),
                          unsampled_outputs_, result.findings);
    scan_other_rows(setup_.problem, unsampled_usage_, *judge, unsampled_outputs_, result.findings);
  }
  judge->examine(outputs, result);
  // A read that races with its write may come first, and is not reported twice.
  const bool races = std::ranges::count(returned.findings, Check::race, &Finding::check) > 0;
  if (!returned.garbage_reads.empty() && !races && !hung && !not_run_) {
    check_garbage(settings, returned);
  }
}

void JudgedCase::accept(std::vector<Finding>& findings) {
  const Index found = std::ssize(findings);
  set_aside(accept_, findings, result.accepted);
  if (found - std::ssize(findings) >= ptxemu::kMostHazardsOfAKind) {
    not_run_ = "so many findings were accepted that the sanitizer may have left out others";
  }
}

/// Kernels may read garbage if they then mask it, so the test is whether other garbage changes the
/// result. A run that was right with NaN gets huge values, which max does not swallow. One that was
/// wrong gets zeros, since huge values could make the same NaN.
void JudgedCase::check_garbage(ptxemu::Settings settings, const KernelResult& first) {
  settings.poison = result.is_suspect() ? ptxemu::Poison::zero : ptxemu::Poison::huge;
  const KernelResult second = call(settings);
  const auto changed =
      differences(setup_.problem, judge->conventions(), whole_outputs(), second.outputs);
  if (changed.empty() && first.stopped == second.stopped) return;

  const std::string effect = changed.empty() ? "whether the kernel runs to its end"
                                             : fmt::format("{}", fmt::join(changed, ", "));
  std::vector<Finding> findings = first.garbage_reads;
  accept(findings);
  if (findings.empty()) return;
  findings.front().message = fmt::format(
      "uninitialised data decides {}{}; {}", effect,
      findings.size() > 1 ? ", through one or more of these reads" : "", findings.front().message);
  result.findings.insert(result.findings.begin(), findings.begin(), findings.end());
}

/// A function may take another path for each kind of view, and when no gradient is needed.
void JudgedCase::check_other_calls(const ptxemu::Settings& settings) {
  if (setup_.placement.kind == Placement::Kind::strided) {
    for (const View view : std::span(kViews).subspan(1)) {
      setup_.placement.view = view;
      check_other_call(settings, fmt::format("{} views", name_of(view)));
      if (!is_clean()) return;
    }
  }
  if (!inputs.backward()) return;
  inference_ = true;
  check_other_call(settings, kInferenceTrait);
  inference_ = false;
}

/// What the first call gave is kept, unless this one is wrong.
void JudgedCase::check_other_call(const ptxemu::Settings& settings, const std::string& how) {
  KernelResult returned = call(settings);
  // Nobody asks for inference, so a function may turn it down with any exception.
  const bool raised = inference_ && returned.refusal && returned.findings.size() == 1;
  if (raised || (returned.unsupported && returned.findings.empty())) {
    result.declined.emplace(how, (raised ? returned.refusal : returned.unsupported).value_or(""));
    return;
  }
  if (returned.outputs[Operand::o] && !returned.outputs[Operand::lse] && outputs[Operand::lse]) {
    result.caveats.insert("no LSE was returned for " + how);
  }
  const auto is_judged = [&](Operand output) {
    return !returned.outputs[output] ||
           same_bits(returned.outputs[output], whole_outputs()[output]);
  };
  if (returned.findings.empty() && returned.garbage_reads.empty() && !returned.not_run &&
      std::ranges::all_of(kOutputs, is_judged)) {
    return;
  }
  auto first = std::tuple(result.tensors, result.kernels, outputs, unsampled_outputs_);
  examine(std::move(returned), settings);
  if (is_clean()) {
    std::tie(result.tensors, result.kernels, outputs, unsampled_outputs_) = std::move(first);
  } else {
    result.notes.push_back(fmt::format("only with {}", how));
  }
}

/// In deterministic mode, another order of blocks and warps must give the same bits.
void JudgedCase::check_repeatable(ptxemu::Settings settings) {
  const Outputs first = whole_outputs();
  settings.schedule_seed = mix(settings.schedule_seed, "again");
  examine(call(settings), settings);
  if (!is_clean()) return;
  for (const Operand output : kOutputs) {
    if (same_bits(first[output], whole_outputs()[output])) continue;
    result.findings.push_back({Check::repeatable, std::string(symbol_of(output)), 0,
                               "differs between two runs in deterministic mode"});
  }
}

/// With huge scores it matters whether a mul is fused with the add after it, which PTX leaves open.
void JudgedCase::check_unfused(ptxemu::Settings settings) {
  settings.fuse = false;
  examine(call(settings), settings);
  if (!is_clean()) result.notes.emplace_back("only when mul and add are not fused, as PTX allows");
}

void JudgedCase::decide() {
  if (result.findings.empty() && declined_) {
    result.verdict = Verdict::unsupported;
    result.expected = true;
    result.detail = *declined_;
  } else if (result.findings.empty() && not_run_) {
    result.detail = *not_run_;
  } else {
    judge->decide(result);
    if (!sampled_inputs_) return;
    qualify_sampled(setup_.problem, unsampled_usage_, judge->conventions(), unsampled_outputs_,
                    result);
  }
}

}  // namespace attncheck
