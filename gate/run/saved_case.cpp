#include "gate/run/saved_case.hpp"

#include <fmt/format.h>

#include "gate/judge/masked_rows.hpp"
#include "gate/subjects/saved_subject.hpp"

namespace attncheck {
namespace {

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

/// A doubt takes nothing from a failure, but it withholds a pass.
void apply_doubts(const std::vector<std::string>& doubts, CaseResult& result) {
  if (doubts.empty()) return;
  if (result.verdict != Verdict::pass) {
    result.notes.insert(result.notes.end(), doubts.begin(), doubts.end());
    return;
  }
  result.verdict = Verdict::undecided;
  result.reason = Reason::not_run;
  result.detail = fmt::format("{}", fmt::join(doubts, "; "));
}

}  // namespace

Report judge_saved(ProblemFile file, const SavedOutputsCheck& check, const InspectSaved& inspect) {
  const auto is_saved = [&](Operand output) { return bool(file.outputs[output]); };
  if (std::ranges::none_of(kOutputs, is_saved)) {
    throw InputError("there are no outputs to judge: it takes o, lse, dq, dk or dv{}{}",
                     file.notes.empty() ? "" : "; ", fmt::join(file.notes, "; "));
  }
  file.notes.insert(file.notes.begin(), file.reading);
  note_what_is_left_out(file);
  if (std::ranges::none_of(kGradients, is_saved)) file.inputs[Operand::d_o] = {};
  const bool is_whole = check.options.rows == 0 || check.options.rows >= file.problem.queries;
  const MaskedRows masked =
      set_aside_masked_rows(file, check.conventions, check.options.profile, is_whole);

  Report so_far;
  TestCase test = make_test_case(file);
  // The case runs only once, so its tensors need not be held twice.
  test.inputs = [&file] { return std::move(file.inputs); };
  test.inspect = [&](const JudgedCase& judged, CaseResult& result) {
    qualify_masked(masked, result);
    apply_doubts(file.doubts, result);
    result.replay = check.replay;
    so_far.cases = {result};
    inspect(judged, so_far);
    result = so_far.cases.front();
  };
  Run run{.open =
              [&] {
                return std::make_unique<SavedSubject>(check.name, check.device, check.conventions,
                                                      std::move(file.outputs));
              },
          .select = [&](const Capabilities& /*subject*/) { return std::vector{test}; },
          .options = {check.options},
          .replay = [&](const std::string& /*id*/) { return check.replay; },
          .started = [&](const Report& start) { so_far = start; }};
  run.options.diagnose = false;  // that would run the subject again

  Report report{.command = "check"};
  carry_out(run, report);
  return report;
}

}  // namespace attncheck
