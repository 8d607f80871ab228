// Looks into saved outputs that are wrong. Of a file that is read in slices it takes the slice with
// the worst error, so that this costs much less than the verdict did.
#pragma once

#include "cases/files/slices.hpp"
#include "gate/run/judged_case.hpp"

namespace attncheck {

class SavedFailure {
 public:
  /// `cache` is null unless the file is read in slices. Both must outlive this.
  SavedFailure(const JudgedCase& judged, const SavedCache* cache);

  /// A diagnosis that has only the wider profile, if one accepts all of the outputs and its
  /// rounding explains their error.
  [[nodiscard]] Diagnosis find_profile() const;

  /// Says why the inputs cannot tell faults apart, if they cannot.
  [[nodiscard]] std::optional<std::string> why_degenerate() const;

  /// Whether the outputs that are looked into would be right for a kernel of this type.
  [[nodiscard]] bool is_accepted_as(DType type) const;

  /// The faults that reproduce the outputs. If only a slice is looked into, a note says which.
  [[nodiscard]] std::vector<Cause> find_faults(std::vector<std::string>& notes) const;

 private:
  [[nodiscard]] const Judge& judge() const { return slice_judge_ ? *slice_judge_ : whole_; }
  [[nodiscard]] const Outputs& outputs() const { return slice_ ? slice_outputs_ : judged_.outputs; }

  const JudgedCase& judged_;
  const Judge& whole_;
  std::optional<Slices> slices_;
  std::unique_ptr<const Slice> slice_;  // its judge refers to it
  Outputs slice_outputs_;
  std::optional<Judge> slice_judge_;
};

}  // namespace attncheck
