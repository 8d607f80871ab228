#include "gate/run/probes.hpp"

#include <fmt/format.h>

#include <numeric>

#include "gate/judge/judge.hpp"

namespace attncheck {
namespace {

constexpr double kMostSeconds = 10;

// Longer ones would take minutes.
constexpr Index kLongestProbe = 1 << 15;

/// Cases that each differ from one inside the declaration in a single respect.
class Outside {
 public:
  explicit Outside(const Capabilities& subject) : subject_(subject) {}

  /// Returns the problem, to be taken outside.
  Problem& add(std::string what, std::string_view shape = "q64-k64-b2-h4") {
    Case c = parse_case(fmt::format("probe/fp16/d64/{}/normal", shape));
    static_cast<Setup&>(c) = fit(c, subject_);
    return probes.emplace_back(std::move(what), c).second.problem;
  }

  std::vector<std::pair<std::string, Case>> probes;

 private:
  const Capabilities& subject_;
};

void past_lengths(const Capabilities& subject, Outside& outside) {
  const Limits& limits = subject.limits;
  const bool square = !subject.has(Feature::unequal_lengths);
  const Index step = std::lcm(subject.query_multiple, subject.key_multiple);
  if (limits.max_queries > 0 && limits.max_queries <= kLongestProbe) {
    Problem& p = outside.add(fmt::format("Sq > {}", limits.max_queries), "q64-k64");
    p.queries = round_up(limits.max_queries + 1, square ? step : subject.query_multiple);
    if (square || limits.queries_at_most_keys || limits.no_empty_rows) {
      p.keys = std::max(p.keys, round_up(p.queries, step));
    }
  }
  if (limits.max_keys > 0 && limits.max_keys <= kLongestProbe) {
    Problem& p = outside.add(fmt::format("Sk > {}", limits.max_keys), "q4-k64");
    p.keys = round_up(limits.max_keys + 1, square ? step : subject.key_multiple);
    if (square) p.queries = p.keys;
  }
  if (square || limits.max_queries == 1) return;
  const auto more_queries = [&](std::string what, std::string_view shape) {
    Problem& p = outside.add(std::move(what), shape);
    p.queries = 2 * round_up(p.keys, step);
  };
  if (limits.queries_at_most_keys) more_queries("Sq > Sk", "q32-k32-b2-h4");
  if (limits.no_empty_rows && subject.has(Causal::bottom_right)) {
    more_queries("empty rows", "q32-k32-b2-h4-br");
  }
}

void past_heads(const Limits& limits, Outside& outside) {
  if (!limits.head_counts.empty()) {
    Problem& p = outside.add("another head count");
    const Index group = p.group();
    while (std::ranges::count(limits.head_counts, p.heads) > 0) p.heads = ++p.kv_heads * group;
  }
  if (!limits.group_sizes.empty()) {
    Problem& p = outside.add("another group size");
    while (std::ranges::count(limits.group_sizes, p.group()) > 0) p.heads += p.kv_heads;
  }
}

void past_masks(const Capabilities& subject, Outside& outside) {
  const Limits& limits = subject.limits;
  constexpr std::string_view kWindowed = "q64-k64-w9,9";
  if (!subject.has(Causal::none)) outside.add("no mask").causal = Causal::none;
  if (limits.causal_windows) {
    outside.add("a window without a causal mask", kWindowed).causal = Causal::none;
  }
  if (!limits.windows.empty()) {
    Window& window = outside.add("another window", kWindowed).window;
    while (std::ranges::count(limits.windows, window) > 0) {
      ++(window.left >= 0 ? window.left : window.right);
    }
  } else if (limits.left_windows || limits.symmetric_windows) {
    outside.add("another window", kWindowed).window = {9, 3};
  }
}

/// What a launcher can see in its tensors. An option that a kernel has no argument for is ignored,
/// of course, so it is not probed.
void past_tensors(const Capabilities& subject, Outside& outside) {
  const auto add = [&](std::string what) -> Problem& { return outside.add(std::move(what)); };
  const Index multiple = std::lcm(subject.query_multiple, subject.key_multiple);
  if (multiple > 1) {
    Problem& p = add(fmt::format("a length that is no multiple of {}", multiple));
    p.queries = p.keys = std::max(p.queries, p.keys) + 1;
  }
  if (!subject.has(Feature::unequal_lengths)) add("more keys than queries").keys *= 2;
  if (!subject.has(Feature::grouped_heads) && subject.limits.group_sizes.empty()) {
    Problem& p = add("grouped heads");
    p.kv_heads = p.heads % 2 == 0 ? p.heads / 2 : 1;
  }

  Index size = fit(parse_case("probe/fp16/d64/q1-k1/normal"), subject).problem.head_size;
  while (std::ranges::count(subject.head_sizes, size, &HeadSize::qk) > 0) size += 8;
  set_head_size(add(fmt::format("head size {}", size)), size);
  if (subject.fixed_scale) outside.probes.back().second.problem.scale = *subject.fixed_scale;

  for (const DType type : {DType::bf16, DType::fp16, DType::fp32}) {
    if (std::ranges::count(subject.dtypes, type) > 0) continue;
    set_types(add(std::string(name_of(type))), {type}, subject);
    break;
  }
}

/// A function is probed only at the limits that its user stated, since it may share their process.
std::vector<std::pair<std::string, Case>> cases_outside(const SubjectInfo& info) {
  if (info.capabilities.has(Feature::merge)) return {};
  Outside outside(info.capabilities);
  if (!info.is_function) past_tensors(info.capabilities, outside);
  past_lengths(info.capabilities, outside);
  past_heads(info.capabilities.limits, outside);
  past_masks(info.capabilities, outside);
  if (const std::vector<Index>& pages = info.capabilities.limits.page_sizes; !pages.empty()) {
    Index& rows = outside.add("another page size", "q64-k64-b2-h4-page16").cache.page;
    while (std::ranges::count(pages, rows) > 0) {
      rows = rows == 1 ? std::ranges::max(pages) * 2 : rows / 2;
    }
  }
  return std::move(outside.probes);
}

}  // namespace

bool has_probes(const SubjectInfo& subject) {
  return !cases_outside(subject).empty();
}

std::vector<Probe> run_probes(Subject& subject, const CaseOptions& options) {
  ptxemu::Settings settings = options.settings;
  if (settings.seconds == 0) settings.seconds = kMostSeconds;
  std::vector<Probe> probes;
  for (const auto& [what, c] : cases_outside(subject.info())) {
    Inputs inputs = make_inputs(c, options.seed);
    inputs[Operand::d_o] = {};
    const KernelResult returned = subject.execute(c, inputs, settings);

    CaseResult result{.findings = returned.findings};
    Judge(c.problem, inputs, subject.info().conventions, {options.profile})
        .examine(returned.outputs, result);
    Probe& probe = probes.emplace_back(Probe{what, c.id(), ProbeOutcome::right, result.cause()});
    if (returned.not_run) {
      probe = {what, c.id(), ProbeOutcome::not_run, *returned.not_run};
    } else if (const auto& refusal = returned.refusal ? returned.refusal : returned.unsupported) {
      probe = {what, c.id(), ProbeOutcome::refused, *refusal};
    } else if (!result.findings.empty()) {
      probe.outcome = returned.stopped ? ProbeOutcome::crashed : ProbeOutcome::silently_wrong;
    }
  }
  return probes;
}

}  // namespace attncheck
