// Tries a kernel on problems just outside its declaration. They are no part of the verdict, but a
// launcher that takes them silently will one day be given them.
#pragma once

#include "gate/trial.hpp"

namespace attncheck {

std::vector<Probe> run_probes(Subject& subject, const TrialOptions& options);

}  // namespace attncheck
