// Rows in which a finite bias, such as finfo(bfloat16).min, masks every key. That bias swallows the
// scores, so correct kernels differ: some give the mean of V there, and some give zeros.
#pragma once

#include "cases/conventions.hpp"
#include "cases/files/problem_file.hpp"
#include "results/report.hpp"

namespace attncheck {

struct MaskedRows {
  std::vector<Finding> findings;     // for values in those rows that no kernel may give
  bool reach_key_gradients = false;  // through a dO that is not zero
};

/// Rewrites a file's bias and outputs so that the judge looks only at the other rows, and names the
/// rows in a note. Where they reach dK and dV, those keys are left with no bound.
MaskedRows set_aside_masked_rows(ProblemFile& file, const Conventions& conventions, Profile profile,
                                 bool judges_key_gradients);

/// After the verdict on the other rows: adds the findings, and says why dK and dV have no bound.
void qualify_masked(const MaskedRows& masked, CaseResult& result);

}  // namespace attncheck
