#include "gate/run/saved.hpp"

#include <fmt/format.h>

#include "gate/judge/profiles.hpp"
#include "gate/run/readings.hpp"
#include "gate/run/saved_failure.hpp"
#include "oracle/work_limit.hpp"
#include "support/wording.hpp"

namespace attncheck {
namespace {

/// If the tensors cannot be read as the options say, the error names a reading that passes.
ProblemFile read(const SavedTensors& tensors, const SavedOutputsCheck& check) {
  try {
    ProblemFile file = read_problem(tensors.arrays, check.file_options(), tensors.ignored);
    file.doubts.insert(file.doubts.end(), tensors.unjudged.begin(), tensors.unjudged.end());
    return file;
  } catch (const TooMuchWork&) {
    throw;
  } catch (const InputError& error) {
    const auto other = check.diagnose ? find_passing_reading(tensors.arrays, check) : std::nullopt;
    if (!other) throw;
    const Cause& cause = other->cause;
    throw InputError("{}\n  the outputs pass if {}{}{}", error.what(), cause.description,
                     cause.options.empty() ? "" : "\n    if that is meant, pass ", cause.options);
  }
}

/// A float32 file may hold a 16-bit kernel's tensors, or those of a float32 kernel with a fault.
void refuse_if_type_decides(const SavedFailure& failure, DType narrower) {
  if (!failure.is_accepted_as(narrower)) return;
  throw InputError(
      "the type is ambiguous: the tensors are fp32, but the inputs all fit {0}, and the outputs "
      "are as far off as {0} allows. Pass {1} or {2}",
      name_of(narrower), spell("dtype", name_of(narrower)), spell("dtype", "fp32"));
}

/// A file that was misread has no fault to find. Where only an option differs, a fault says the
/// same as the reading, and more exactly.
void diagnose(const JudgedCase& judged, const SavedCache* cache, Arrays arrays,
              const SavedOutputsCheck& check, CaseResult& result) {
  Diagnosis& diagnosis = result.diagnosis;
  const SavedFailure failure(judged, cache);
  // What the judge did not find itself, it would not find under a wider profile either.
  if (result.findings.size() == judged.result.findings.size()) diagnosis = failure.find_profile();
  if (const auto why = failure.why_degenerate()) {
    result.notes.push_back(fmt::format(
        "no cause is named, since {} and many faults give the same numbers; try random inputs",
        *why));
    return;
  }
  const std::optional<PassingReading> other = find_passing_reading(std::move(arrays), check);
  // The faults are those of whole problems.
  diagnosis.searched = result.sampled_rows.empty();
  if (diagnosis.searched && !(other && other->changes_tensors)) {
    diagnosis.causes = failure.find_faults(result.notes);
  }
  if (other && diagnosis.causes.empty()) diagnosis.causes = {other->cause};
  drop_contradicted_profile(diagnosis);
}

/// The numbers are right for the keep mask, which has its own cause.
bool is_keep_mask_wrong(const CaseResult& result) {
  return std::ranges::count(result.findings, Check::dropout, &Finding::check) > 0;
}

}  // namespace

Report check_saved(const std::function<SavedTensors()>& load, const SavedOutputsCheck& check) {
  SavedTensors tensors = load();
  ProblemFile file = read(tensors, check);
  const std::shared_ptr<const SavedCache> cache = file.cache;
  if (!cache) tensors = {};  // a cache shares their memory, so then it is free to keep them
  const std::optional<DType> narrower = file.narrower;
  const Problem& p = file.problem;
  const bool seems_transposed = !check.file.layout && file.layout.rank == 4 &&
                                p.kv_heads > p.keys && !p.is_merge() && p.cache == Cache{};
  return judge_saved(std::move(file), check, [&](const JudgedCase& judged, Report& report) {
    CaseResult& result = report.cases.front();
    if (!result.is_suspect() || is_keep_mask_wrong(result)) return;
    if (narrower && judged.result.is_suspect()) {
      refuse_if_type_decides({judged, cache.get()}, *narrower);
    }
    if (seems_transposed) {
      result.notes.push_back(fmt::format("that is more heads than keys; {}", layout_advice()));
    }
    if (!check.diagnose) return;
    if (check.judged) check.judged(report);
    try {
      diagnose(judged, cache.get(), cache ? tensors.arrays : load().arrays, check, result);
    } catch (const std::exception& error) {  // the verdict has been given, and stands
      result.notes.push_back(fmt::format("the diagnosis broke off: {}", error.what()));
    }
  });
}

}  // namespace attncheck
