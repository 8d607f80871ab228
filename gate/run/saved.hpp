// Judges outputs that a user saved, and diagnoses them if they are wrong.
#pragma once

#include "cases/conventions.hpp"
#include "cases/files/problem_file.hpp"
#include "results/report.hpp"

namespace attncheck {

/// Throws InputError if it has no outputs, or if the verdict hangs on a type that it leaves open.
CaseResult judge_saved(ProblemFile file, const Conventions& conventions, Profile profile,
                       Index rows = 0);

}  // namespace attncheck
