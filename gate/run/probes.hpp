// Tries a kernel on problems just outside its declaration. They are no part of the verdict, but a
// launcher that takes them silently will one day be given them.
#pragma once

#include "gate/run/judged_case.hpp"

namespace attncheck {

std::vector<Probe> run_probes(Subject& subject, const CaseOptions& options);

/// Whether there is anything just outside this declaration to try.
bool has_probes(const SubjectInfo& subject);

}  // namespace attncheck
