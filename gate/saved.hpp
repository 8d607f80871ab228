// Judges outputs that a user saved, and diagnoses them if they are wrong.
#pragma once

#include "cases/conventions.hpp"
#include "cases/files/problem_file.hpp"
#include "results/model.hpp"

namespace attncheck {

/// `layout` is the one that the file was read in. Throws InputError if it has no outputs.
CaseResult judge_saved(const ProblemFile& file, Layout layout, const Conventions& conventions,
                       Profile profile);

}  // namespace attncheck
