#include "gate/run/probes.hpp"

#include <fmt/core.h>

#include <numeric>

#include "gate/judge/judge.hpp"

namespace attncheck {
namespace {

constexpr double kMostSeconds = 10;

/// Cases just outside a declaration, in ways that a launcher can see in its tensors. An option that
/// a kernel has no argument for is ignored, of course.
std::vector<std::pair<std::string, Case>> outside(const Capabilities& subject) {
  Case base = parse_case("probe/fp16/d64/q64-k64-b2-h4/normal");
  static_cast<Setup&>(base) = fit(base, subject);
  std::vector<std::pair<std::string, Case>> probes;
  const auto add = [&](std::string what) -> Problem& {
    return probes.emplace_back(std::move(what), base).second.problem;
  };

  const Index multiple = std::lcm(subject.query_multiple, subject.key_multiple);
  if (multiple > 1) {
    Problem& p = add(fmt::format("a length that is no multiple of {}", multiple));
    p.queries = p.keys = std::max(p.queries, p.keys) + 1;
  }
  if (!subject.has(Feature::unequal_lengths)) add("more keys than queries").keys *= 2;
  if (!subject.has(Feature::grouped_heads)) add("grouped heads").kv_heads = 2;

  Index size = base.problem.head_size;
  while (std::ranges::count(subject.head_sizes, size) > 0) size += 8;
  set_head_size(add(fmt::format("head size {}", size)), size);
  if (subject.fixed_scale) probes.back().second.problem.scale = *subject.fixed_scale;

  for (const DType type : {DType::bf16, DType::fp16, DType::fp32}) {
    if (std::ranges::count(subject.dtypes, type) > 0) continue;
    add(std::string(name_of(type))).dtype = type;
    break;
  }
  return probes;
}

}  // namespace

std::vector<Probe> run_probes(Subject& subject, const CaseOptions& options) {
  ptxemu::Settings settings = options.settings;
  if (settings.seconds == 0) settings.seconds = kMostSeconds;
  std::vector<Probe> probes;
  for (const auto& [what, c] : outside(subject.info().capabilities)) {
    Inputs inputs = make_inputs(c, options.seed);
    inputs[Operand::d_o] = {};
    const KernelResult returned = subject.execute(c, inputs, settings);

    CaseResult result{.findings = returned.findings};
    Judge(c.problem, inputs, subject.info().conventions, {options.profile})
        .examine(returned.outputs, result);
    Probe& probe = probes.emplace_back(Probe{what, c.id(), ProbeOutcome::right, result.cause()});
    if (returned.not_run) {
      probe = {what, c.id(), ProbeOutcome::not_run, *returned.not_run};
    } else if (returned.refusal) {
      probe = {what, c.id(), ProbeOutcome::refused, *returned.refusal};
    } else if (!result.findings.empty()) {
      probe.outcome = returned.stopped ? ProbeOutcome::crashed : ProbeOutcome::silently_wrong;
    }
  }
  return probes;
}

}  // namespace attncheck
