// What an audit measures: the faults that each rule catches, and the correct kernels that it fails.
#pragma once

#include <filesystem>
#include <set>

#include "results/report.hpp"

namespace attncheck {

struct Alarms {
  Index runs = 0;
  Index failed = 0;

  void add(bool fails) {
    ++runs;
    failed += Index(fails);
  }
};

/// One thing, on the suite's cases and on the inputs that a rule's own tests use.
template <class T>
struct OnInputs {
  T suite{};
  T own{};
};

struct RuleAudit {
  std::string name;
  std::string description;
  std::string inputs;       // its own; empty if those are the suite's
  OnInputs<Alarms> alarms;  // on the correct kernels that `strict` admits
};

/// What the diagnosis said of some of a fault's failures.
struct DiagnosisAudit {
  Index diagnosed = 0;
  Index right_causes = 0;            // that name this fault, alone or with a rival
  Index wrong_causes = 0;            // that name only others
  std::string top_cause;             // the one named most often; empty if there is none, or a tie
  std::vector<std::string> trigger;  // of the largest group
};

struct FaultAudit {
  std::string name;
  std::string kind;
  std::string description;
  std::size_t topic = 0;                          // its place in Audit::topics
  std::vector<OnInputs<std::set<DType>>> caught;  // for each rule
  Index failing_cases = 0;
  DiagnosisAudit anywhere;
  std::vector<std::string> path;  // the conditions that it was then confined to
  DiagnosisAudit confined;
};

/// Faults that show only where two or three drawn conditions hold.
struct PathsAudit {
  Index conjunctions = 0;
  Index caught_by_suite = 0;
  Index added_by_search = 0;  // of a minute
  Index common = 0;           // that have only conditions which the suite crosses in threes
  Index common_caught = 0;
  std::set<std::string> missed;
};

struct VariantAudit {
  std::string name;
  std::string description;
  Profile profile = Profile::strict;
  Alarms alarms;
  Index undecided = 0;         // against expectation
  Alarms as_own_tensors;       // judged as `check` would, where undecided above the models counts
  std::set<DType> fails_user;  // the types in which the user's tolerance fails it
  std::vector<std::string> examples;  // of any of these that went wrong, with their seeds
};

/// Dense attention, or one feature: how the correct kernels did on the cases that have it.
struct TopicAudit {
  std::string name;
  Alarms alarms;
  double worst_ratio = 0;  // of error over bound
};

/// How much of its bound the error of correct kernels uses, in one tensor of dense attention.
struct Tightness {
  Profile profile;
  DType type;
  Operand output;
  Index most_keys;  // the top of its class of lengths; 0 for the last
  double worst;
  double median;
};

/// The largest that any correct kernel reached.
struct Extremes {
  double max_z = 0;
  double rms_z = 0;  // of tensors with enough rows for it to be tested
  double models_excess = 0;
};

/// As numpy.allclose: |got - true| <= atol + rtol |true|.
struct Tolerance {
  double atol = 0;
  double rtol = 0;
};

struct UserAudit {
  Tolerance given;
  /// By type, and by whether it is for the gradients: the least atol that fails no correct kernel
  /// at the given rtol, and the least rtol at the given atol.
  std::map<std::pair<DType, bool>, Tolerance> least;
};

struct Audit {
  std::string suite;
  std::uint64_t seed = 0;
  Index seeds = 0;           // the most that a topic's correct kernels ran on, from that one up
  std::vector<DType> types;  // that the faults ran in
  std::map<std::string, std::string> versions;
  std::vector<RuleAudit> rules;  // attncheck's own is first, and the user's is last
  std::vector<TopicAudit> topics;
  std::vector<FaultAudit> faults;
  std::vector<VariantAudit> variants;
  std::vector<Tightness> tightness;
  Extremes extremes;
  std::optional<UserAudit> user;
  std::optional<PathsAudit> paths;

  /// The false alarms of all correct kernels, each under its own profile.
  [[nodiscard]] Alarms false_alarms() const;

  /// The faults that a rule catches in some type: those of one topic, or all.
  [[nodiscard]] OnInputs<Index> caught_by(std::size_t rule,
                                          std::optional<std::size_t> topic = {}) const;

  /// The faults for which the cause that is named most often is the right one.
  [[nodiscard]] Index rightly_diagnosed(
      DiagnosisAudit FaultAudit::* which = &FaultAudit::anywhere) const;
};

inline constexpr int kAuditSchemaVersion = 1;

std::string format_audit(const Audit& audit);

/// Throws InputError if the file cannot be written.
void write_audit_json(const Audit& audit, const std::filesystem::path& path);

}  // namespace attncheck
