#include "gate/run/saved_failure.hpp"

#include <fmt/format.h>

#include "gate/judge/degenerate.hpp"
#include "gate/judge/fault_matcher.hpp"
#include "gate/judge/profiles.hpp"
#include "gate/judge/solution.hpp"

namespace attncheck {
namespace {

/// The worst element of the first tensor that is wrong.
std::optional<Position> worst_position(const CaseResult& result) {
  for (const TensorResult& tensor : result.tensors) {
    if (result.is_suspect(tensor.output)) return tensor.worst.at;
  }
  return std::nullopt;
}

}  // namespace

SavedFailure::SavedFailure(const JudgedCase& judged, const SavedCache* cache)
    : judged_(judged), whole_(judged.judge.value()) {
  if (cache == nullptr) return;
  const Slices& slices = slices_.emplace(whole_.problem(), whole_.inputs(), *cache);
  const std::optional<Position> worst = worst_position(judged.result);
  slice_ = std::make_unique<const Slice>(worst ? slices.holding(*worst) : slices.largest());
  slice_outputs_ = slice_->cut(judged.outputs);
  slice_judge_.emplace(slice_->problem, slice_->inputs, whole_.conventions(),
                       own_tensors(whole_.profile()));
}

Diagnosis SavedFailure::find_profile() const {
  CaseResult result = judged_.result;
  result.diagnosis = {};
  find_profiles(judge(), outputs(), own_tensors, result);
  const std::optional<Profile> wider = result.diagnosis.accepted_under;
  if (!wider) return {};
  if (!slices_) return result.diagnosis;
  Criteria criteria = own_tensors(*wider);
  criteria.solution = std::make_shared<Solution>(solve(*slices_, *wider));
  const Judge looser(whole_.problem(), whole_.inputs(), whole_.conventions(), criteria);
  return looser.verdict_on(judged_.outputs).is_accepted() ? result.diagnosis : Diagnosis{};
}

std::optional<std::string> SavedFailure::why_degenerate() const {
  return attncheck::why_degenerate(judge().problem(), judge().inputs());
}

bool SavedFailure::is_accepted_as(DType type) const {
  Problem narrow = judge().problem();
  narrow.dtype = type;
  return !Judge(narrow, judge().inputs(), whole_.conventions(), {whole_.profile()})
              .verdict_on(outputs())
              .is_suspect();
}

std::vector<Cause> SavedFailure::find_faults(std::vector<std::string>& notes) const {
  if (slice_) {
    notes.push_back(
        fmt::format("K and V are large, so a fault was looked for only in sequence {}, KV head {}",
                    slice_->sequence, slice_->kv_head));
  }
  FaultMatcher matcher(judge(), outputs(), 0);
  if (!matcher.is_distinctive()) return {};
  return causes_of(matcher.explain(), judge().problem(), judge().conventions());
}

}  // namespace attncheck
