#include "gate/run/saved.hpp"

#include <fmt/format.h>

#include "gate/judge/fault_matcher.hpp"
#include "gate/judge/profiles.hpp"
#include "gate/subjects/saved_subject.hpp"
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
bool is_right_in_other_layout(const JudgedCase& judged, const FileLayout& layout, Profile profile) {
  const Judge& judge = judged.judge.value();
  Problem p = judge.problem();
  if (layout.rank == 2 || p.packed() || judge.inputs()[Operand::bias] || !p.alibi_slopes.empty())
    return false;
  std::swap(p.heads, p.queries);
  std::swap(p.kv_heads, p.keys);
  if (p.kv_heads == 0 || p.heads % p.kv_heads != 0 || p.work() > kMostSwappedWork) return false;

  Inputs inputs;
  for (const Operand input : kChannelInputs) inputs[input] = swap_axes(judge.inputs()[input]);
  Outputs observed;
  for (const Operand output : kOutputs) {
    if (!judged.outputs[output]) continue;
    // LSE has one layout, so a misread file can have it only if the two axes are equally long.
    if (output == Operand::lse && p.heads != p.queries) return false;
    observed[output] =
        output == Operand::lse ? judged.outputs[output] : swap_axes(judged.outputs[output]);
  }
  return Judge(p, inputs, judge.conventions(), {profile}).verdict_on(observed).verdict ==
         Verdict::pass;
}

std::vector<Cause> find_causes(const JudgedCase& judged, const FileLayout& layout,
                               Profile profile) {
  const Judge& judge = judged.judge.value();
  FaultMatcher matcher(judge, judged.outputs, 0);
  if (!matcher.is_distinctive()) return {};
  std::vector<Cause> causes = causes_of(matcher.explain(), judge.problem(), judge.conventions());
  if (causes.empty() && is_right_in_other_layout(judged, layout, profile)) {
    const std::string_view other =
        name_of(layout.layout == Layout::bshd ? Layout::bhsd : Layout::bshd);
    causes.push_back({"other-layout", fmt::format("the tensors are in the layout {}", other),
                      fmt::format("--layout {}", other)});
  }
  return causes;
}

/// A float32 file may hold a 16-bit kernel's tensors, or those of a float32 kernel with a fault.
void refuse_if_type_decides(const JudgedCase& judged, DType narrower, Profile profile) {
  const Judge& judge = judged.judge.value();
  Problem narrow = judge.problem();
  narrow.dtype = narrower;
  if (Judge(narrow, judge.inputs(), judge.conventions(), {profile})
          .verdict_on(judged.outputs)
          .is_suspect())
    return;
  throw InputError(
      "the type is ambiguous: the tensors are fp32, but the inputs all fit {0}, and the outputs "
      "are as far off as {0} allows. Pass --dtype {0} or --dtype fp32",
      name_of(narrow.dtype));
}

void note_what_is_left_out(ProblemFile& file) {
  for (const Operand output : kOutputs) {
    if (file.outputs[output] || output == Operand::lse ||
        (is_gradient(output) && !file.inputs.backward())) {
      continue;
    }
    file.notes.push_back(
        fmt::format("{} is not in the file, and was not judged", symbol_of(output)));
  }
  const Problem& p = file.problem;
  if (p.used_queries() < p.queries || p.used_keys() < p.keys) {
    file.notes.emplace_back("the rows after the last sequence were not judged");
  }
}

void diagnose(const JudgedCase& judged, const ProblemFile& file, Profile profile,
              CaseResult& result) {
  if (!result.is_suspect()) return;
  if (file.narrower) refuse_if_type_decides(judged, *file.narrower, profile);
  result.diagnosis.accepted_under =
      accepting_profile(judged.judge.value(), judged.outputs, result, profile, own_tensors);
  if (!result.sampled_rows.empty()) return;  // the explanations are of whole problems
  result.diagnosis.searched = true;
  result.diagnosis.causes = find_causes(judged, file.layout, profile);
}

}  // namespace

Report check_saved(ProblemFile file, const SavedOutputsCheck& check) {
  const auto is_saved = [&](Operand output) { return bool(file.outputs[output]); };
  if (std::ranges::none_of(kOutputs, is_saved)) {
    throw InputError("there are no outputs to judge: it takes o, lse, dq, dk or dv{}{}",
                     file.notes.empty() ? "" : "; ", fmt::join(file.notes, "; "));
  }
  note_what_is_left_out(file);
  if (std::ranges::none_of(kGradients, is_saved)) file.inputs[Operand::d_o] = {};

  TestCase test = make_test_case(file);
  // The case runs only once, so its tensors need not be held twice.
  test.inputs = [&file] { return std::move(file.inputs); };
  test.inspect = [&](const JudgedCase& judged, CaseResult& result) {
    diagnose(judged, file, check.options.profile, result);
  };
  Run run{.open =
              [&] {
                return std::make_unique<SavedSubject>(check.name, check.device, check.conventions,
                                                      std::move(file.outputs));
              },
          .select = [&](const Capabilities& /*subject*/) { return std::vector{test}; },
          .options = {check.options},
          .replay = [&](const std::string& /*id*/) { return check.replay; }};
  run.options.diagnose = false;  // that would run the subject again

  Report report{.command = "check"};
  carry_out(run, report);
  return report;
}

}  // namespace attncheck
