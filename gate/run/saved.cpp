#include "gate/run/saved.hpp"

#include <fmt/format.h>

#include "gate/judge/fault_matcher.hpp"
#include "gate/judge/profiles.hpp"
#include "gate/run/readings.hpp"
#include "oracle/work_limit.hpp"
#include "support/wording.hpp"

namespace attncheck {
namespace {

using Load = std::function<SavedTensors()>;

/// If the tensors cannot be read as the options say, the error names a reading that passes.
ProblemFile read(const Load& load, const SavedOutputsCheck& check) {
  SavedTensors tensors = load();
  try {
    ProblemFile file =
        read_problem(std::move(tensors.arrays), check.file, std::move(tensors.ignored));
    file.doubts.insert(file.doubts.end(), tensors.unjudged.begin(), tensors.unjudged.end());
    return file;
  } catch (const TooMuchWork&) {
    throw;
  } catch (const InputError& error) {
    const auto other = check.diagnose ? find_passing_reading(load().arrays, check) : std::nullopt;
    if (!other) throw;
    const Cause& cause = other->cause;
    throw InputError("{}\n  the outputs pass if {}{}{}", error.what(), cause.description,
                     cause.options.empty() ? "" : "\n    if that is meant, pass ", cause.options);
  }
}

/// A float32 file may hold a 16-bit kernel's tensors, or those of a float32 kernel with a fault.
void refuse_if_type_decides(const JudgedCase& judged, DType narrower, Profile profile) {
  const Judge& judge = judged.judge.value();
  Problem narrow = judge.problem();
  narrow.dtype = narrower;
  if (Judge(narrow, judge.inputs(), judge.conventions(), {profile})
          .verdict_on(judged.outputs)
          .is_suspect()) {
    return;
  }
  throw InputError(
      "the type is ambiguous: the tensors are fp32, but the inputs all fit {0}, and the outputs "
      "are as far off as {0} allows. Pass {1} or {2}",
      name_of(narrower), spell("dtype", name_of(narrower)), spell("dtype", "fp32"));
}

std::vector<Cause> find_faults(const JudgedCase& judged) {
  const Judge& judge = judged.judge.value();
  FaultMatcher matcher(judge, judged.outputs, 0);
  if (!matcher.is_distinctive()) return {};
  return causes_of(matcher.explain(), judge.problem(), judge.conventions());
}

/// A file that was misread has no fault to find. Where only an option differs, a fault says the
/// same as the reading, and more exactly.
void diagnose(const JudgedCase& judged, const Load& load, const SavedOutputsCheck& check,
              CaseResult& result) {
  Diagnosis& diagnosis = result.diagnosis;
  // What the judge did not find itself, it would not find under a wider profile either.
  if (result.findings.size() == judged.result.findings.size()) {
    diagnosis.accepted_under = accepting_profile(judged.judge.value(), judged.outputs, result,
                                                 check.options.profile, own_tensors);
  }
  const std::optional<PassingReading> other = find_passing_reading(load().arrays, check);
  // The faults are those of whole problems.
  diagnosis.searched = result.sampled_rows.empty();
  if (diagnosis.searched && !(other && other->changes_tensors)) {
    diagnosis.causes = find_faults(judged);
  }
  if (other && diagnosis.causes.empty()) diagnosis.causes = {other->cause};
}

}  // namespace

Report check_saved(const Load& load, const SavedOutputsCheck& check) {
  ProblemFile file = read(load, check);
  const std::optional<DType> narrower = file.narrower;
  const bool seems_transposed =
      !check.file.layout && file.layout.rank == 4 && file.problem.kv_heads > file.problem.keys;
  return judge_saved(std::move(file), check, [&](const JudgedCase& judged, Report& report) {
    CaseResult& result = report.cases.front();
    if (!result.is_suspect()) return;
    if (narrower && judged.result.is_suspect()) {
      refuse_if_type_decides(judged, *narrower, check.options.profile);
    }
    if (seems_transposed) {
      result.notes.push_back(fmt::format("that is more heads than keys; {}", layout_advice()));
    }
    if (!check.diagnose) return;
    if (check.judged) check.judged(report);
    try {
      diagnose(judged, load, check, result);
    } catch (const std::exception& error) {  // the verdict has been given, and stands
      result.notes.push_back(fmt::format("the diagnosis broke off: {}", error.what()));
    }
  });
}

}  // namespace attncheck
