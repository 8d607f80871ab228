#include "gate/run/saved.hpp"

#include <fmt/format.h>

#include "gate/judge/fault_matcher.hpp"
#include "gate/judge/profiles.hpp"
#include "gate/judge/sampling.hpp"
#include "oracle/sample.hpp"
#include "support/errors.hpp"

namespace attncheck {
namespace {

// A misread file stands for a larger problem than it seemed to. Past this, about a minute of the
// oracle, that is not tried.
constexpr double kMostSwappedWork = 0x1p36;

Tensor swap_axes(const Tensor& tensor) {
  const Shape& s = tensor.shape();
  Tensor swapped({s.batch, s.rows, s.heads, s.columns});
  for_each_row(s, [&](Index b, Index h, Index i) {
    std::ranges::copy(tensor.row(b, h, i), swapped.row(b, i, h).begin());
  });
  return swapped;
}

/// Whether the outputs are right if the axes of heads and of rows are exchanged.
bool is_right_in_other_layout(const ProblemFile& file, const Conventions& conventions,
                              Profile profile) {
  Problem p = file.problem;
  if (file.layout.rank == 2 || p.packed() || file.inputs[Operand::bias] ||
      !p.alibi_slopes.empty()) {
    return false;
  }
  std::swap(p.heads, p.queries);
  std::swap(p.kv_heads, p.keys);
  if (p.kv_heads == 0 || p.heads % p.kv_heads != 0 || p.work() > kMostSwappedWork) return false;

  Inputs inputs;
  for (const Operand input : kChannelInputs) inputs[input] = swap_axes(file.inputs[input]);
  Outputs observed;
  for (const Operand output : kOutputs) {
    if (!file.outputs[output]) continue;
    // LSE has one layout, so a misread file can have it only if the two axes are equally long.
    if (output == Operand::lse && p.heads != p.queries) return false;
    observed[output] =
        output == Operand::lse ? file.outputs[output] : swap_axes(file.outputs[output]);
  }
  return Judge(p, inputs, conventions, {profile}).verdict_on(observed).verdict == Verdict::pass;
}

std::vector<Cause> find_causes(const ProblemFile& file, const Judge& judge, Profile profile) {
  FaultMatcher matcher(judge, file.outputs, 0);
  if (!matcher.is_distinctive()) return {};
  std::vector<Cause> causes = causes_of(matcher.explain(), file.problem, judge.conventions());
  if (causes.empty() && is_right_in_other_layout(file, judge.conventions(), profile)) {
    const std::string_view other =
        name_of(file.layout.layout == Layout::bshd ? Layout::bhsd : Layout::bshd);
    causes.push_back({"other-layout", fmt::format("the tensors are in the layout {}", other),
                      fmt::format("--layout {}", other)});
  }
  return causes;
}

/// A float32 file may hold a 16-bit kernel's tensors, or those of a float32 kernel with a fault.
void refuse_if_type_decides(const ProblemFile& file, const Conventions& conventions,
                            Profile profile) {
  if (!file.narrower) return;
  Problem narrow = file.problem;
  narrow.dtype = *file.narrower;
  if (Judge(narrow, file.inputs, conventions, {profile}).verdict_on(file.outputs).is_suspect()) {
    return;
  }
  throw InputError(
      "the type is ambiguous: the tensors are fp32, but the inputs all fit {0}, and the outputs "
      "are as far off as {0} allows. Pass --dtype {0} or --dtype fp32",
      name_of(narrow.dtype));
}

void note_what_is_left_out(const ProblemFile& file, CaseResult& result) {
  for (const Operand output : kOutputs) {
    if (file.outputs[output] || output == Operand::lse ||
        (is_gradient(output) && !file.inputs.backward())) {
      continue;
    }
    result.notes.push_back(
        fmt::format("{} is not in the file, and was not judged", symbol_of(output)));
  }
  const Problem& p = file.problem;
  if (p.used_queries() < p.queries || p.used_keys() < p.keys) {
    result.notes.emplace_back("the rows after the last sequence were not judged");
  }
}

}  // namespace

CaseResult judge_saved(ProblemFile file, const Conventions& conventions, Profile profile,
                       Index rows) {
  const auto is_saved = [&](Operand output) { return bool(file.outputs[output]); };
  if (std::ranges::none_of(kOutputs, is_saved)) {
    throw InputError("there are no outputs to judge: it takes o, lse, dq, dk or dv{}{}",
                     file.notes.empty() ? "" : "; ", fmt::join(file.notes, "; "));
  }
  CaseResult result{.id = "input", .family = "input", .problem = file.problem, .notes = file.notes};
  result.backward = std::ranges::any_of(kGradients, is_saved);
  note_what_is_left_out(file, result);
  Outputs whole;
  if (const std::optional<Problem> sample = choose_sample(file.problem, rows, 0)) {
    whole = std::move(file.outputs);
    file.outputs = take_sample(file.problem, *sample, conventions, whole, result.findings);
    file.inputs = sample_of(std::move(file.inputs), *sample);
    file.problem = *sample;
    result.sampled_rows = sample->sample.rows;
  }

  const Judge judge(file.problem, file.inputs, conventions, own_tensors(profile));
  judge.examine(file.outputs, result);
  judge.decide(result);
  qualify_sampled(result.problem, bool(file.inputs[Operand::bias]), conventions, whole, result);
  if (!result.is_suspect()) return result;
  refuse_if_type_decides(file, conventions, profile);

  result.diagnosis.accepted_under =
      accepting_profile(judge, file.outputs, result, profile, own_tensors);
  if (!file.problem.sampled()) {
    result.diagnosis.searched = true;
    result.diagnosis.causes = find_causes(file, judge, profile);
  }
  return result;
}

}  // namespace attncheck
