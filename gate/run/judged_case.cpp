#include "gate/run/judged_case.hpp"

#include <fmt/ranges.h>

#include <utility>

#include "cases/traits.hpp"
#include "gate/judge/explanation.hpp"
#include "gate/judge/keep_mask.hpp"
#include "gate/judge/row_scan.hpp"
#include "gate/judge/sampling.hpp"
#include "gate/run/dropout.hpp"
#include "oracle/sample.hpp"
#include "results/acceptance.hpp"
#include "support/digest.hpp"
#include "support/parallel.hpp"

namespace attncheck {
namespace {

/// Enough for the emulator to run a kernel that uses one thread of each warp.
double default_seconds(const Problem& problem) {
  return 30 + 2e-6 * problem.work();
}

bool same_bits(const Tensor& a, const Tensor& b) {
  return std::ranges::equal(std::as_bytes(a.values()), std::as_bytes(b.values()));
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
    bool differs = false;
    for_each_judged_row(problem, output, conventions, [&](Index n, Index h, Index i) {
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
  if (const auto why =
          info.is_recording ? std::nullopt : why_unsupported(setup_, info.capabilities)) {
    result.verdict = Verdict::unsupported;
    result.detail = *why;
    return;
  }
  // A supported setup may still need other words: on a square problem, the declared alignment.
  if (!info.is_recording) setup_ = fit(setup_, info.capabilities);

  ptxemu::Settings settings = options.settings;
  settings.schedule_seed = mix(options.seed, "schedule of " + test.id);
  settings.threads = spare_threads();
  if (settings.seconds == 0) settings.seconds = default_seconds(setup_.problem);
  setup_.dropout_seed = mix(options.seed, "dropout of " + test.id);
  std::optional<KernelResult> obstacle;
  const bool recovers_mask = setup_.problem.dropout > 0 && !info.is_recording;
  if (recovers_mask) obstacle = find_keep_mask(settings);

  const std::optional<Problem> sample = choose_sample(setup_.problem, options.rows, options.seed);
  if (sample) {
    unsampled_usage_ = find_usage(setup_.problem, inputs);
    sampled_inputs_ = sample_of(info.is_recording ? std::exchange(inputs, {}) : inputs, *sample);
    result.sampled_rows = sample->sample.rows;
  }
  judge.emplace(sample.value_or(setup_.problem), sampled_inputs_ ? *sampled_inputs_ : inputs,
                info.conventions, test.criteria(options.profile), deviations);

  examine(obstacle ? std::move(*obstacle) : call(settings), settings);
  // A sample has taken a recording's inputs, and the mask's test needs neighbouring rows.
  if (setup_.problem.dropout > 0 && !obstacle && inputs[Operand::keep]) check_keep_mask();
  // Another kind of call may go to another kernel, which would draw another keep mask.
  if (is_clean() && info.is_function && setup_.problem.dropout == 0) check_other_calls(settings);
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
  return call(setup_, forward_only ? *forward_only : inputs, settings);
}

KernelResult JudgedCase::call(const Setup& setup, const Inputs& given,
                              const ptxemu::Settings& settings) {
  KernelResult returned = subject_.execute(setup, given, settings);
  hung |= returned.hung;
  code.add(returned.code);
  result.caveats.merge(returned.caveats);
  result.declined.merge(returned.declined);
  return returned;
}

/// Puts the kernel's own keep mask among the inputs. Returns the call that prevented that, if any.
std::optional<KernelResult> JudgedCase::find_keep_mask(const ptxemu::Settings& settings) {
  Setup level = setup_;
  std::ranges::fill(level.problem.alibi_slopes, 0);
  Inputs given = inputs;
  given[Operand::keep] = {};
  // A function can tell training from inference, and may choose its kernel by that.
  if (!subject_.info().is_function) given[Operand::d_o] = {};
  RecoveredMask recovered =
      recover_keep_mask(setup_.problem, std::move(given), [&](const Inputs& in, bool other_seed) {
        level.dropout_seed = other_seed ? mix(setup_.dropout_seed, "another") : setup_.dropout_seed;
        return call(level, in, settings);
      });
  inputs[Operand::keep] = std::move(recovered.keep);
  ignores_seed_ = recovered.ignores_seed;
  if (recovered.obstacle) recovered.obstacle->outputs = {};
  return std::move(recovered.obstacle);
}

/// The mask of a kernel that is wrong otherwise means little, unless that dropped nothing at all.
/// NaN looks like a weight that was kept, so it shows nothing.
void JudgedCase::check_keep_mask() {
  if (std::ranges::count(result.findings, Check::finite, &Finding::check) > 0) return;
  if (!is_clean() && (!outputs[Operand::o] || drops_any(setup_.problem, inputs))) return;
  if (const auto wrong = test_keep_mask(setup_.problem, inputs)) {
    result.findings.push_back(wrong->finding);
    result.diagnosis.causes = {cause_of(wrong->fault)};
  } else if (ignores_seed_ && subject_.info().is_function) {  // it may have a seed of its own
    result.caveats.insert("the keep mask did not change with PyTorch's seed");
  } else if (ignores_seed_) {
    result.findings.push_back({Check::dropout, "", 0, "another seed gave the same keep mask"});
  }
}

void JudgedCase::examine(KernelResult returned, const ptxemu::Settings& settings) {
  not_run_ = returned.not_run;
  declined_ = returned.unsupported;
  result.kernels = returned.kernels;
  result.configurations = returned.configurations;
  result.splits = returned.splits;
  result.findings = returned.findings;
  accept(result.findings);
  if (returned.fault) result.diagnosis.causes = {cause_of(*returned.fault)};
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
  const bool races = std::ranges::count(result.findings, Check::race, &Finding::check) > 0;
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
  auto first = std::tuple(result.tensors, result.kernels, result.configurations, outputs,
                          unsampled_outputs_);
  examine(std::move(returned), settings);
  if (is_clean()) {
    std::tie(result.tensors, result.kernels, result.configurations, outputs, unsampled_outputs_) =
        std::move(first);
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

void JudgedCase::note_poison() {
  const Problem& p = setup_.problem;
  const SubjectInfo& info = subject_.info();
  const bool has_poison = !p.seqused_k.empty() || p.cache.page > 0 || p.cache.evicted;
  if (!has_poison || info.is_recording || info.conventions.finite_cache ||
      std::ranges::count(result.findings, Check::finite, &Finding::check) == 0) {
    return;
  }
  const char* of_c = p.cache.evicted ? "ATTNCHECK_FINITE_BEFORE_WINDOW" : "ATTNCHECK_FINITE_CACHE";
  const char* of_python = p.cache.evicted ? "finite_cache=\"window\"" : "finite_cache=True";
  result.notes.push_back(fmt::format(
      "the cache holds poison {}; a kernel that needs finite values there may declare {}",
      p.cache.evicted ? "before the window" : "in its unused rows",
      info.is_function ? of_python : of_c));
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
    note_poison();
    // A merge's errors are reported where its kernel has them.
    for (TensorResult& tensor : result.tensors) {
      if (setup_.problem.is_merge()) tensor.worst.at = setup_.problem.in_whole(tensor.worst.at);
    }
    if (!sampled_inputs_) return;
    qualify_sampled(setup_.problem, unsampled_usage_, judge->conventions(), unsampled_outputs_,
                    result);
  }
}

}  // namespace attncheck
