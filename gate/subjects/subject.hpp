// The kernel under test, as a run sees it: a CUDA library, a Python function, the model kernel, or
// outputs that a user saved.
#pragma once

#include <map>
#include <string>

#include "cases/capabilities.hpp"
#include "gate/model/faults.hpp"
#include "gpu/emulator/settings.hpp"
#include "results/measurement.hpp"
#include "results/report.hpp"
#include "support/errors.hpp"

namespace attncheck {

struct SubjectInfo {
  std::string name;
  Capabilities capabilities;
  Conventions conventions;
  DeviceInfo device;
  std::map<std::string, std::string> versions;
  DeviceLimits limits;
  /// It only hands back outputs that were saved. So it takes any problem, and reads no input.
  bool is_recording = false;
  /// It is a Python function. So it can tell inference from training, and takes its strides from
  /// views.
  bool is_function = false;
  std::vector<std::string> caveats;  // for the last lines of a report
};

/// What came of one call of a subject.
struct KernelResult {
  Outputs outputs;
  std::vector<Finding> findings;           // the subject's faults, apart from wrong numbers
  std::optional<Fault> fault;              // that one of those findings shows by itself
  std::optional<std::string> not_run;      // why it could not be run, through no fault of its own
  std::optional<std::string> refusal;      // what it said, if it refused; that is a finding too
  std::optional<std::string> unsupported;  // or what it said, if it is allowed to decline
  std::map<std::string, std::string> declined;  // traits that it ran without, and what it said
  std::set<std::string> caveats;                // what is odd about the call, and no fault
  bool stopped = false;                         // before the end of a pass
  bool hung = false;
  std::vector<std::string> kernels;           // that were launched, each once
  std::vector<Configuration> configurations;  // of those that have an autotuner
  Index splits = 0;                           // that it says it used, or 0
  std::vector<Finding> garbage_reads;  // of memory that nothing wrote; faults only if they matter
  Counts counts;
  CodeCoverage code;
  std::vector<PassMeasurement> passes;  // if they were timed or listed
};

/// Used by one thread at a time.
class Subject {
 public:
  Subject() = default;
  Subject(const Subject&) = delete;
  Subject(Subject&&) = delete;
  Subject& operator=(const Subject&) = delete;
  Subject& operator=(Subject&&) = delete;
  virtual ~Subject() = default;

  [[nodiscard]] virtual const SubjectInfo& info() const = 0;

  /// The forward pass, and then the backward pass if the inputs have dO. A GPU heeds only the time
  /// limit of the settings, which is for each pass.
  virtual KernelResult execute(const Setup& setup, const Inputs& inputs,
                               const ptxemu::Settings& settings) = 0;

  /// Whether a fault has left it unable to run any more cases.
  [[nodiscard]] virtual bool is_lost() const { return false; }

  /// Adds to a finished report what only running the subject has shown of it.
  virtual void complete(Report& /*report*/) {}
};

}  // namespace attncheck
