// The one way from a subject and its cases to a report. The commands `run`, `check` and `bench`,
// and Python's verify() and check(), all come through here.
#pragma once

#include "gate/run/run_options.hpp"

namespace attncheck {

struct Run {
  /// Is called once for each job, and once more for the probes.
  OpenSubject open;
  /// The cases, which may depend on what the subject declares.
  std::function<std::vector<TestCase>(const Capabilities&)> select;
  RunOptions options;
  /// The command or the call that runs the case of this id again. May be empty.
  std::function<std::string(const std::string&)> replay;
  /// Is given the report before any case has run, with every case listed. May be empty.
  std::function<void(const Report&)> started;
};

/// The report comes with its command, its suite and shard if it has them, and whether the suite is
/// whole. Only a whole suite is followed by probes. The rest is filled in
/// here, and what was known stays in it if this throws InputError or Unavailable.
void carry_out(const Run& run, Report& report);

}  // namespace attncheck
