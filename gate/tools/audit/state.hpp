// What the parts of an audit share.
#pragma once

#include <mutex>

#include "gate/tools/audit/audit.hpp"
#include "gate/tools/audit/topics.hpp"

namespace attncheck {

/// attncheck's two rules come before the others in Audit::rules.
inline constexpr std::size_t kWholeVerdict = 0;
inline constexpr std::size_t kBoundAlone = 1;
inline constexpr std::size_t kFirstPeer = 2;

struct AuditState {
  const AuditOptions& options;
  std::vector<Rule> rules;
  Audit audit;
  std::mutex mutex;  // for the audit

  /// The suite, for kernels that take everything. The types are those of O.
  [[nodiscard]] std::vector<Case> cases(const std::vector<DType>& types) const;

  /// Calls visit(case, inputs, rules) in parallel, for each case of each kind of values that some
  /// of the rules use.
  void for_each_peer_case(std::string_view what,
                          const std::function<void(const Case&, const Inputs&,
                                                   const std::vector<std::size_t>&)>& visit) const;

  /// Whether faults are also confined to code paths, which `smoke` does not set out to cover.
  [[nodiscard]] bool has_paths() const { return options.suite != Suite::smoke; }

  /// The rules that apply to a type.
  [[nodiscard]] std::vector<std::size_t> rules_for(DType type) const;
};

/// Adds a sound keep mask, if the case has dropout.
Inputs with_keep_mask(const Case& c, Inputs inputs, std::uint64_t seed);

/// Whether a check of single elements failed.
bool fails_bound_alone(const CaseResult& result);

/// Fills in the variants, the tightness and the false alarms.
void run_correct_kernels(AuditState& state);

/// Fills in the faults.
void run_faulty_kernels(AuditState& state);

/// Fills in the paths.
void audit_conjunctions(AuditState& state);

/// Confines a fault to a path that one of its failing cases takes, and diagnoses it there.
void audit_confined(Fault fault, std::vector<Case> failing, std::uint64_t seed, FaultAudit& audit);

}  // namespace attncheck
