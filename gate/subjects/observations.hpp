// Turns what the emulator's sanitizer saw into the findings, counts and code coverage of a report.
#pragma once

#include "gate/subjects/subject.hpp"
#include "gpu/emulator/sanitizer/observations.hpp"

namespace attncheck {

/// `pass` starts each message: "forward pass: ".
void add_observations(const ptxemu::Observations& observations, std::string_view pass,
                      KernelResult& result);

}  // namespace attncheck
