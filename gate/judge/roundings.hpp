// The roundings that the wider profiles admit, and the test of whether one is behind an error.
#pragma once

#include "gate/judge/judge.hpp"
#include "gate/model/model.hpp"

namespace attncheck {

struct Rounding {
  std::string_view description;  // reads after "which admits"
  Profile profile;               // the tightest that does
  /// Whether it is the same at any tiling, so that a model's error can be held to the kernel's in
  /// each element. Otherwise only their sizes can be compared.
  bool is_reproducible;
  std::vector<Method> methods;  // the usual ways to do it
  std::vector<Fault> faults;    // that it is under a tighter profile
};

std::span<const Rounding> all_roundings();

/// The one whose model has the error of the result's wrong tensors. Null if there is none, beyond
/// those that the judge's profile admits.
const Rounding* rounding_behind(const Judge& judge, const Outputs& observed,
                                const CaseResult& result);

}  // namespace attncheck
