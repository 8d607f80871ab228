// Which rules catch which faults, and whether the diagnosis names them.

#include "gate/run/judged_case.hpp"
#include "gate/subjects/model_subject.hpp"
#include "gate/tools/audit/host.hpp"
#include "gate/tools/audit/state.hpp"

namespace attncheck {
namespace {

using Caught = std::set<DType> OnInputs<std::set<DType>>::*;

Outputs run_host(Fault fault, const Case& c, const Inputs& inputs) {
  return host(fault).with_splits(c.problem.splits).run(c.problem, inputs);
}

/// The peers' rules on one case. A rejection counts only for a tensor that the rule accepts without
/// the fault.
class Peers {
 public:
  Peers(AuditState& state, const Case& c, const Inputs& inputs, std::vector<std::size_t> rules,
        Caught where)
      : state_(state),
        references_(c.problem, inputs),
        sound_(run_host(Fault::none, c, inputs)),
        rules_(std::move(rules)),
        where_(where) {
    for (const std::size_t rule : rules_) {
      false_alarms_[rule] = state.rules[rule].rejections(references_, sound_);
    }
  }

  [[nodiscard]] bool changes(const Outputs& got, Operand output) const {
    return got[output] != sound_[output];
  }

  /// The rules that have yet to catch a fault in this type.
  [[nodiscard]] std::vector<std::size_t> waiting(std::size_t fault) const {
    const std::scoped_lock lock(state_.mutex);
    std::vector<std::size_t> rules = rules_;
    std::erase_if(rules,
                  [&](std::size_t rule) { return caught(fault, rule).contains(references_.type); });
    return rules;
  }

  void score(std::size_t fault, const Outputs& got) const {
    mark(fault, [&](std::size_t rule) {
      return std::ranges::any_of(kOutputs, [&](Operand output) {
        return !false_alarms_.at(rule)[output] && changes(got, output) &&
               !state_.rules[rule].accepts(references_, output, got[output]);
      });
    });
  }

  /// Scores a fault of the keep mask or the cache.
  void score_beyond_outputs(std::size_t fault, const Case& c, const Inputs& inputs) const {
    const Model faulty = host(all_faults()[fault].fault);
    const bool spoils_cache =
        c.problem.cache.append && !ModelSubject(faulty).execute(c, inputs, {}).findings.empty();
    const Tensor keep = faulty.draw_keep_mask(c.problem, state_.options.seed);
    mark(fault, [&](std::size_t n) {
      const Rule& rule = state_.rules[n];
      return (rule.compares_cache && spoils_cache) ||
             (keep && rule.accepts_rate(c.problem, inputs[Operand::keep]) &&
              !rule.accepts_rate(c.problem, keep));
    });
  }

 private:
  void mark(std::size_t fault, const std::function<bool(std::size_t rule)>& catches) const {
    for (const std::size_t rule : waiting(fault)) {
      if (!catches(rule)) continue;
      const std::scoped_lock lock(state_.mutex);
      caught(fault, rule).insert(references_.type);
    }
  }

  [[nodiscard]] std::set<DType>& caught(std::size_t fault, std::size_t rule) const {
    return state_.audit.faults[fault].caught[kFirstPeer + rule].*where_;
  }

  AuditState& state_;
  PeerReferences references_;
  Outputs sound_;
  std::vector<std::size_t> rules_;
  std::map<std::size_t, PerOperand<bool>> false_alarms_;
  Caught where_;
};

/// For each fault, the numbers of the cases that fail.
using Results = std::vector<std::set<std::size_t>>;

void try_faults(AuditState& state, const Case& c, std::size_t index, Results& failures) {
  const std::uint64_t seed = state.options.seed;
  const Inputs inputs = with_keep_mask(c, make_inputs(c, seed), seed);
  const DType type = c.problem.output_type();
  const Judge judge(c.problem, inputs, {}, {Profile::strict, expectation_of(c, Profile::strict)});
  const Peers peers(state, c, inputs, state.rules_for(type), &OnInputs<std::set<DType>>::suite);

  for (std::size_t n = 0; n < all_faults().size(); ++n) {
    const FaultInfo& info = all_faults()[n];
    if (!is_tried_on(info, c)) continue;
    CaseResult result;
    if (is_beyond_outputs(info.fault)) {
      peers.score_beyond_outputs(n, c, inputs);
      ModelSubject subject(host(info.fault));
      result = JudgedCase(make_test_case(c, seed), subject, {.seed = seed}).result;
    } else {
      const Outputs got = run_host(info.fault, c, inputs);
      if (std::ranges::none_of(kOutputs, [&](Operand o) { return peers.changes(got, o); })) {
        continue;
      }
      peers.score(n, got);
      result = judge.verdict_on(got);
    }
    if (result.verdict != Verdict::fail) continue;

    const std::scoped_lock lock(state.mutex);
    FaultAudit& fault = state.audit.faults[n];
    ++fault.failing_cases;
    fault.caught[kWholeVerdict].suite.insert(type);
    if (fails_bound_alone(result)) fault.caught[kBoundAlone].suite.insert(type);
    failures[n].insert(index);
  }
}

}  // namespace

void run_faulty_kernels(AuditState& state) {
  Audit& audit = state.audit;
  const std::span<const FaultInfo> faults = all_faults();
  for (const FaultInfo& info : faults) {
    audit.faults.push_back({std::string(info.name), std::string(info.kind),
                            std::string(info.description), topic_of(info)});
    audit.faults.back().caught.resize(audit.rules.size());
  }

  const std::vector<Case> cases = state.cases(audit.types);
  const Progress& progress = state.options.progress;
  Results failures(faults.size());
  for_each_with_progress(cases.size(), "cases, with every fault", progress,
                         [&](std::size_t n) { try_faults(state, cases[n], n, failures); });
  for_each_with_progress(faults.size(), "faults diagnosed", progress, [&](std::size_t n) {
    std::vector<Case> failing;
    for (const std::size_t index : failures[n]) failing.push_back(cases[index]);
    const Fault fault = faults[n].fault;
    audit.faults[n].anywhere = audit_diagnosis(fault, reported_trigger(fault), failing, audit.seed);
    if (state.has_paths()) audit_confined(fault, failing, audit.seed, audit.faults[n]);
  });

  state.for_each_peer_case(
      "peers' cases, with every fault",
      [&](const Case& c, const Inputs& inputs, const std::vector<std::size_t>& rules) {
        const Peers peers(state, c, inputs, rules, &OnInputs<std::set<DType>>::own);
        for (std::size_t n = 0; n < faults.size(); ++n) {
          if (!is_tried_on(faults[n], c) || peers.waiting(n).empty()) continue;
          if (is_beyond_outputs(faults[n].fault)) {
            peers.score_beyond_outputs(n, c, inputs);
          } else {
            peers.score(n, run_host(faults[n].fault, c, inputs));
          }
        }
      });
}

}  // namespace attncheck
