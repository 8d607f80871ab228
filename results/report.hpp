// What a run found. Every printer reads these structs, and the verdicts are decided only here.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "oracle/expectation.hpp"
#include "oracle/problem.hpp"
#include "oracle/profile.hpp"
#include "results/code_coverage.hpp"
#include "results/counts.hpp"

namespace attncheck {

enum class Verdict : std::uint8_t { pass, fail, undecided, unsupported };

inline constexpr std::array kVerdicts{Verdict::pass, Verdict::fail, Verdict::undecided,
                                      Verdict::unsupported};

/// Why a case is undecided.
enum class Reason : std::uint8_t { not_run, no_bound, blind, above_models };

enum class Check : std::uint8_t {
  execution,    // a crash, hang, refusal or launch error
  written,      // every output element
  contained,    // nothing written outside the outputs
  finite,       // where the truth is
  zero,         // where nothing is visible
  range,        // O within the visible V
  bound,        // the worst-case bound
  repeatable,   // the same bits in deterministic mode
  statistical,  // the largest, the RMS and the signed error, where roundings are independent
  models,       // the error, beside that of correct kernels
  // The emulator's sanitizer.
  memory,
  uninitialised,
  race,
  synchronisation,
  dropout,   // the rate of the keep mask, and its independence
  appended,  // the cache, after new rows were to be written to it
};

/// Whether it looks at the size of the errors, which is what a profile changes.
bool is_about_rounding(Check check);

/// How much the checks of a tensor can see.
enum class Sight : std::uint8_t {
  sighted,   // they would reject zeros, and half the true value
  zero,      // the true value is zero, so there is nothing to halve
  blind,     // they would accept zeros, or half the true value
  no_bound,  // some of its elements have no bound
};

enum class DeviceKind : std::uint8_t { cpu, emulator, cuda };

std::string_view name_of(Verdict verdict);
std::string_view name_of(Reason reason);
std::string_view name_of(Check check);
std::string_view name_of(Sight sight);
std::string_view name_of(DeviceKind kind);

/// One thread at one instruction.
struct Site {
  std::string action;
  std::string kernel;
  std::array<std::uint32_t, 3> block{};
  std::array<std::uint32_t, 3> thread{};
  std::string source;  // lines, innermost first; empty without line information
  int ptx_line = 0;
  std::string instruction;

  [[nodiscard]] std::string text() const;
};

/// One check that failed.
struct Finding {
  Check check;
  std::string tensor;  // empty if it concerns none
  Index count = 0;     // of elements
  std::string message;
  std::vector<std::string> where;  // what those elements have in common
  std::vector<Site> sites;         // of what the sanitizer found; for a race, both sides
};

struct Comparison {
  Position at;
  double got = 0;
  double truth = 0;
  double allowed = 0;
};

/// z is an element's error over the standard deviation that rounding would give it.
struct Statistics {
  double max_z = 0;
  double rms_z = 0;
  double bias = 0;  // the slope of the error on the truth, in units of the type's roundoff
};

/// The root mean square of z, beside that of the worst of some correct kernels.
struct ModelComparison {
  double rms_z = 0;
  double models_rms_z = 0;
  double excess = 0;  // the error over its limit, in the part of the tensor where that is largest
};

/// The tops of a heat map's levels of error over bound. The next level is above them all, and the
/// one after it is not finite.
inline constexpr std::array kHeatLevels{0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 16.0};

/// Error over bound across one head.
struct HeatMap {
  Index batch = 0;
  Index head = 0;
  Index rows = 0;
  Index columns = 0;
  Index row_step = 1;  // in each cell
  Index column_step = 1;
  std::vector<std::string> cells;  // a digit for each: the level of its worst element
};

struct TensorResult {
  Operand output = Operand::o;
  Index elements = 0;  // that were judged
  Sight sight = Sight::blind;
  Index nonzero_rows = 0;
  Index sighted_rows = 0;  // of those, the ones in which half the true value would be rejected
  double worst_ratio = 0;  // error over bound; infinite for NaN
  std::optional<double> rms_ratio;  // of the finite ones; early reports lack it
  Comparison worst;

  /// The smallest relative error that the checks would see: in every element at once, and in the
  /// median element alone.
  double resolution = HUGE_VAL;
  double element_resolution = HUGE_VAL;

  std::optional<Statistics> statistics;
  std::optional<ModelComparison> models;
  std::optional<HeatMap> heat;  // of the worst head, if a check of the numbers failed

  [[nodiscard]] bool is_above_models() const { return models && models->excess > 1; }
};

/// A fault that reproduces a wrong output.
struct Cause {
  std::string name;
  std::string description;
  std::string options;  // that would make a file's outputs right, if any would
};

/// The smallest case found that fails in the same way.
struct Shrunk {
  std::string id;
  std::string replay;
  std::string file;   // its inputs and outputs; empty if they were not saved
  std::string check;  // the command that judges that file, if it shows the failure
};

struct Diagnosis {
  bool searched = false;      // whether every explanation was tried
  std::vector<Cause> causes;  // more than one if this case cannot tell them apart
  /// The tightest profile that accepts the outputs and admits a rounding which explains the error.
  std::optional<Profile> accepted_under;
  std::optional<Shrunk> shrunk;
  std::string rounding;           // that one; early reports do not say
  std::set<Profile> accepted_by;  // every wider profile that accepts the outputs, for any reason
  /// The conditions that a case needs in order to fail like this one, if they were looked for.
  std::optional<std::vector<std::string>> trigger;
  bool depends_on_earlier_calls = false;
};

/// What the profile that a diagnosis names admits, as it bears on this case.
std::string rounding_of(const Diagnosis& diagnosis);

/// The choice that an autotuner was made to take.
struct Configuration {
  std::string kernel;
  std::string text;  // its tile sizes, warps and stages
  Index number = 0;  // from 1
  Index of = 0;

  bool operator==(const Configuration&) const = default;
};

struct CaseResult {
  std::string id;
  std::string family;
  Problem problem;
  bool backward = false;            // whether the backward pass was asked for
  std::vector<Index> sampled_rows;  // empty if all were judged

  Verdict verdict = Verdict::undecided;
  Reason reason = Reason::not_run;  // if undecided
  bool expected = false;  // undecided in a family that is marked so, or declined by a function
  std::string detail;     // why it is undecided or unsupported

  std::vector<Finding> findings;
  std::vector<Finding> accepted;  // by the user, so that they do not fail the case
  std::vector<TensorResult> tensors;
  std::vector<std::string> notes;
  std::set<std::string> caveats;  // notes that the last lines of a run repeat
  std::set<std::string> traits;   // those of the report's claims that made a difference here
  std::map<std::string, std::string> declined;  // traits that it went on without, and why
  bool lost_property = false;                   // that its family is named for, in being fitted
  std::vector<std::string> kernels;             // that were launched, each once
  std::vector<Configuration> configurations;    // of those that have an autotuner
  Index splits = 0;                             // that the subject used; 0 if it does not say
  Counts counts;                                // of its first run, under the sanitizer
  std::string replay;
  Diagnosis diagnosis;

  /// Whether it failed, or its error is well above that of correct kernels.
  [[nodiscard]] bool is_suspect() const;
  [[nodiscard]] bool is_suspect(Operand output) const;

  /// Whether it passed, or is undecided as it was expected to be.
  [[nodiscard]] bool is_accepted() const { return verdict == Verdict::pass || expected; }

  [[nodiscard]] bool is_not_run() const {
    return verdict == Verdict::undecided && reason == Reason::not_run;
  }

  /// Which tensors are wrong, if some are right: "dK only".
  [[nodiscard]] std::string scope() const;

  /// One line about a failure: what was seen, and why if that is known.
  [[nodiscard]] std::string cause() const;

  /// The largest error over bound.
  [[nodiscard]] double worst_ratio() const;
};

/// Sets the verdict of a case that ran, from its findings and its tensors' sight.
void decide(CaseResult& result, const Expectation& expectation);

struct DeviceInfo {
  DeviceKind kind = DeviceKind::cpu;
  std::string name;
};

enum class ProbeOutcome : std::uint8_t { refused, right, silently_wrong, crashed, not_run };

std::string_view name_of(ProbeOutcome outcome);

/// A problem just outside the subject's declaration.
struct Probe {
  std::string what;
  std::string id;
  ProbeOutcome outcome = ProbeOutcome::not_run;
  std::string detail;
};

/// One part of a selection: the cases whose number, modulo `count`, is `index` - 1.
struct Shard {
  Index index = 1;
  Index count = 1;
  Index cases = 0;        // in the whole selection
  std::string selection;  // a digest of their ids
  std::string library;    // and of the kernel's code
};

struct Regression {
  std::string id;  // empty if it concerns the whole run
  std::string message;
};

/// A run beside an earlier one.
struct Baseline {
  std::string file;
  Verdict verdict = Verdict::undecided;  // fail if there is a regression
  std::vector<Regression> regressions;
  std::set<std::string> known;  // cases that failed or were undecided then, and are no worse
  std::set<std::string> fixed;
  std::vector<std::string> missing_evidence;
};

/// Something that the subject declares or names, which a passing case should have exercised: a
/// type, a head size, a mask or a feature.
struct Claim {
  std::string trait;
  bool required = false;  // the user asked for it, so a whole suite does not pass without it
};

/// The cases that were drawn after the selected ones.
struct Search {
  double seconds = 0;  // that it was given
  Index cases = 0;     // that it ran; the report may not list all that passed
  Index with_new_code = 0;
};

/// The profile to run a kernel under, if it rounds in a way that the one in use does not admit.
struct ProfileAdvice {
  Profile profile;
  std::string roundings;
  Index accepted = 0;  // of the suspect cases
};

struct Report {
  std::string command;
  std::string subject;  // the kernel's name, or the file whose outputs were judged
  std::string suite;    // empty if the cases came from elsewhere
  Profile profile = Profile::strict;
  std::uint64_t seed = 0;
  DeviceInfo device;
  std::optional<bool> sanitizer;  // whether it was on, where there is one
  std::map<std::string, std::string> versions;
  std::vector<std::string> not_tried;  // what the subject does not declare
  std::vector<Claim> claims;           // empty unless the cases were generated
  bool whole_suite = false;            // as opposed to a selection
  std::vector<std::string> caveats;    // sentences on what else the verdict leaves out
  std::vector<std::string> accept;     // the findings that the user accepts, as KIND:FILE:LINE
  std::string obstacle;                // what kept the whole run from starting, if anything did
  bool interrupted = false;            // or not finished yet
  std::optional<Shard> shard;
  std::optional<Baseline> baseline;
  std::vector<CaseResult> cases;
  std::vector<Probe> probes;  // no part of the verdict
  std::optional<Search> search;
  CodeCoverage code;  // empty unless the emulator's sanitizer ran

  [[nodiscard]] Index count(Verdict verdict) const;
  [[nodiscard]] Index suspects() const;
  [[nodiscard]] std::map<std::string, Index> undecided_by_family() const;

  /// The emulator's counts, summed over all cases.
  [[nodiscard]] Counts counts() const;

  /// Each cause that was named, with the number of cases that it reproduces, most first.
  [[nodiscard]] std::vector<std::pair<Cause, Index>> causes() const;

  /// One profile for the whole run, if one accepts most of the suspect cases and is the one for
  /// their rounding.
  [[nodiscard]] std::optional<ProfileAdvice> profile_advice() const;

  /// Why the run has not earned a pass, apart from failures. Empty if it has. Nothing more is
  /// asked of the `known` cases.
  [[nodiscard]] std::vector<std::string> missing_evidence(
      const std::set<std::string>& known = {}) const;

  /// The verdict on the whole run: pass, fail or undecided.
  [[nodiscard]] Verdict verdict() const;

  /// The verdict that sets the exit status: the comparison's, if there is a baseline.
  [[nodiscard]] Verdict outcome() const { return baseline ? baseline->verdict : verdict(); }
};

}  // namespace attncheck
