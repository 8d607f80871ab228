#include "gate/run/saved_case.hpp"

#include <fmt/ranges.h>

#include <numeric>

#include "gate/judge/masked_rows.hpp"
#include "gate/judge/solution.hpp"
#include "gate/subjects/saved_subject.hpp"

namespace attncheck {
namespace {

/// Whether the inputs would let it be judged.
bool is_expected(const ProblemFile& file, Operand output) {
  const std::optional<Operand> of = info_of(output).gradient_of;
  return of ? file.inputs.backward() && file.inputs[*of] : output != Operand::lse;
}

void note_spare_rows(ProblemFile& file) {
  const Problem& p = file.problem;
  if (p.used_queries() < p.queries || p.used_keys() < p.keys) {
    file.notes.emplace_back("the rows after the last sequence were not judged");
  }
  const auto leaves_some = [](const std::vector<Index>& used, Index rows) {
    return !used.empty() && std::reduce(used.begin(), used.end()) < rows;
  };
  if (leaves_some(p.seqused_q, p.batch * p.used_queries())) {
    file.notes.emplace_back("the rows past each sequence's seqused_q were not judged");
  }
  if (leaves_some(p.seqused_k, p.batch * p.used_keys()) &&
      (file.outputs[Operand::dk] || file.outputs[Operand::dv])) {
    file.notes.emplace_back("the rows of dK and dV past each sequence's seqused_k were not judged");
  }
}

void note_what_is_left_out(ProblemFile& file, bool is_whole) {
  for (const Operand output : kOutputs) {
    if (file.outputs[output] || !is_expected(file, output)) continue;
    file.notes.push_back(
        fmt::format("{} is not in the file, and was not judged", symbol_of(output)));
  }
  note_spare_rows(file);
  if (file.problem.dropout == 0) return;
  file.notes.emplace_back(
      is_whole ? "beyond its rate and the independence of its parts, the keep mask's randomness "
                 "was not judged"
               : "the keep mask's randomness was not judged, since that takes every row");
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
    throw InputError(
        "there are no outputs to judge: it takes o, lse, dq, dk, dv, dbias or dsinks{}{}",
        file.notes.empty() ? "" : "; ", fmt::join(file.notes, "; "));
  }
  file.notes.insert(file.notes.begin(), file.reading);
  const bool is_whole = check.options.rows == 0 || check.options.rows >= file.problem.queries;
  note_what_is_left_out(file, is_whole);
  if (std::ranges::none_of(kGradients, is_saved)) file.inputs[Operand::d_o] = {};
  const MaskedRows masked =
      set_aside_masked_rows(file, check.conventions, check.options.profile, is_whole);

  Report so_far;
  TestCase test = make_test_case(file);
  if (file.cache) {
    test.solution = std::make_shared<Solution>(
        solve({file.problem, file.inputs, *file.cache}, check.options.profile));
  }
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
