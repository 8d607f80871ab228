// Which rules fail which correct kernels.

#include <fmt/format.h>

#include "gate/judge/keep_mask.hpp"
#include "gate/judge/statistics.hpp"
#include "gate/model/model.hpp"
#include "gate/tools/audit/state.hpp"
#include "gate/tools/audit/tightness.hpp"

namespace attncheck {
namespace {

constexpr std::size_t kMostExamples = 3;

bool any(const PerOperand<bool>& flags) {
  return std::ranges::any_of(kOutputs, [&](Operand output) { return flags[output]; });
}

Outputs run_variant(const Variant& variant, const Case& c, const Inputs& inputs) {
  return Model{variant.method}.with_splits(c.problem.splits).run(c.problem, inputs);
}

/// Keeps the first few in alphabetical order, so that threads do not decide which.
void add_example(VariantAudit& variant, const Case& c, std::uint64_t seed,
                 const CaseResult& result) {
  std::vector<std::string>& examples = variant.examples;
  examples.push_back(fmt::format("{} with seed {}: {}", c.id(), seed,
                                 result.findings.empty() ? result.detail : result.cause()));
  std::ranges::sort(examples);
  examples.resize(std::min(examples.size(), kMostExamples));
}

void add_extremes(const Problem& problem, const CaseResult& result, Extremes& extremes) {
  const bool long_enough = std::min(problem.used_queries(), problem.used_keys()) >= kLeastRows;
  for (const TensorResult& tensor : result.tensors) {
    if (const auto& s = tensor.statistics) {
      extremes.max_z = std::max(extremes.max_z, s->max_z);
      if (long_enough) extremes.rms_z = std::max(extremes.rms_z, s->rms_z);
    }
    if (tensor.models) {
      extremes.models_excess = std::max(extremes.models_excess, tensor.models->excess);
    }
  }
}

/// One case, one seed and one profile, with each variant that is that profile's.
class Round {
 public:
  Round(AuditState& state, const Case& c, const Inputs& inputs, std::uint64_t seed, Profile profile)
      : state_(state),
        case_(c),
        seed_(seed),
        profile_(profile),
        judge_(c.problem, inputs, {}, {profile, expectation_of(c, profile)}) {
    if (c.problem.dropout > 0) mask_fault_ = test_keep_mask(c.problem, inputs);
    // The other rules cost more than the verdict, and one seed shows what they do.
    if (seed != state.options.seed) return;
    own_judge_.emplace(c.problem, inputs, Conventions{}, own_tensors(profile));
    if (profile == Profile::strict && c.problem.dtype != DType::fp32) {
      references_.emplace(c.problem, inputs);
    }
  }

  void run(std::size_t index, TightnessTally& tightness) const {
    const Variant& variant = all_variants()[index];
    const Outputs got = run_variant(variant, case_, judge_.inputs());
    CaseResult result = judge_.verdict_on(got);
    if (mask_fault_) result.findings.push_back(mask_fault_->finding);
    if (all_topics()[kDense].has(case_.problem)) tightness.add(judge_, profile_, got, result);
    std::optional<CaseResult> own;
    if (own_judge_ && !variant.is_compared_with) own = own_judge_->verdict_on(got);
    if (references_) score_rules(got, result);

    const std::scoped_lock lock(state_.mutex);
    VariantAudit& entry = state_.audit.variants[index];
    entry.alarms.add(result.is_suspect());
    entry.undecided += Index(!result.is_suspect() && !result.is_accepted());
    if (!result.is_accepted()) add_example(entry, case_, seed_, result);
    add_extremes(case_.problem, result, state_.audit.extremes);
    for (std::size_t n = 0; n < all_topics().size(); ++n) {
      if (!all_topics()[n].has(case_.problem)) continue;
      TopicAudit& topic = state_.audit.topics[n];
      topic.alarms.add(result.is_suspect());
      topic.worst_ratio = std::max(topic.worst_ratio, result.worst_ratio());
    }
    if (!own) return;
    entry.as_own_tensors.add(own->is_suspect());
    if (own->is_suspect()) add_example(entry, case_, seed_, *own);
    add_extremes(case_.problem, *own, state_.audit.extremes);
  }

 private:
  void score_rules(const Outputs& got, const CaseResult& result) const {
    const auto add = [&](std::size_t rule, bool fails) {
      const std::scoped_lock lock(state_.mutex);
      state_.audit.rules[rule].alarms.suite.add(fails);
    };
    add(kWholeVerdict, result.is_suspect());
    add(kBoundAlone, fails_bound_alone(result));
    for (const std::size_t rule : state_.rules_for(case_.problem.output_type())) {
      add(kFirstPeer + rule, any(state_.rules[rule].rejections(*references_, got)));
    }
  }

  AuditState& state_;
  const Case& case_;
  std::uint64_t seed_;
  Profile profile_;
  Judge judge_;
  std::optional<KeepMaskFault> mask_fault_;
  std::optional<Judge> own_judge_;
  std::optional<PeerReferences> references_;
};

void run_on_case(AuditState& state, const Case& c, std::uint64_t seed, TightnessTally& total) {
  const Inputs inputs = with_keep_mask(c, make_inputs(c, seed), seed);
  TightnessTally tightness;
  for (const Profile profile : kProfiles) {
    std::optional<Round> round;
    for (std::size_t n = 0; n < all_variants().size() && !is_beyond(c, profile); ++n) {
      const Variant& variant = all_variants()[n];
      if (variant.profile != profile || !variant.applies_to(c.problem)) continue;
      if (!round) round.emplace(state, c, inputs, seed, profile);
      round->run(n, tightness);
    }
  }
  const std::scoped_lock lock(state.mutex);
  total.merge(tightness);
}

bool needs_more_runs(const AuditState& state, const Problem& problem) {
  for (std::size_t n = 0; n < all_topics().size(); ++n) {
    const Index wanted = n == kDense ? state.options.runs : state.options.runs / 10;
    if (all_topics()[n].has(problem) && state.audit.topics[n].alarms.runs < wanted) return true;
  }
  return false;
}

void raise_least_tolerance(const PeerReferences& references, const Outputs& got, UserAudit& user) {
  for (const Operand output : {Operand::o, Operand::dq, Operand::dk, Operand::dv}) {
    Tolerance& least = user.least[{references.type, is_gradient(output)}];
    const auto truth = references.truth[output].values();
    for (std::size_t n = 0; n < truth.size(); ++n) {
      const double error = std::abs(got[output].values()[n] - truth[n]);
      const double size = std::abs(truth[n]);
      least.atol = std::max(least.atol, error - user.given.rtol * size);
      if (error > user.given.atol) {
        least.rtol = std::max(least.rtol, (error - user.given.atol) / size);
      }
    }
  }
}

/// Every rule is scored on the kernels that strict admits: no peer means to admit the others.
void run_on_peer_case(AuditState& state, const Case& c, const Inputs& inputs,
                      const std::vector<std::size_t>& rules) {
  const PeerReferences references(c.problem, inputs);
  for (std::size_t n = 0; n < all_variants().size(); ++n) {
    if (all_variants()[n].profile != Profile::strict || !all_variants()[n].applies_to(c.problem)) {
      continue;
    }
    const Outputs got = run_variant(all_variants()[n], c, inputs);
    for (const std::size_t rule : rules) {
      const bool fails = any(state.rules[rule].rejections(references, got));
      const std::scoped_lock lock(state.mutex);
      Audit& audit = state.audit;
      audit.rules[kFirstPeer + rule].alarms.own.add(fails);
      if (!audit.user || rule + 1 < state.rules.size() || !all_topics()[kDense].has(c.problem)) {
        continue;
      }
      if (fails) audit.variants[n].fails_user.insert(c.problem.dtype);
      raise_least_tolerance(references, got, *audit.user);
    }
  }
}

}  // namespace

void run_correct_kernels(AuditState& state) {
  Audit& audit = state.audit;
  const AuditOptions& options = state.options;
  for (const Variant& variant : all_variants()) {
    audit.variants.push_back(
        {std::string(variant.name), std::string(variant.description), variant.profile});
  }
  std::vector<DType> types = audit.types;
  if (!options.dtype) types.push_back(DType::fp32);
  std::vector<Case> cases = state.cases(types);

  TightnessTally tightness;
  while (!cases.empty()) {
    const std::uint64_t seed = options.seed + audit.seeds++;
    for_each_with_progress(
        cases.size(), fmt::format("cases, with every correct kernel and seed {}", seed),
        options.progress, [&](std::size_t n) { run_on_case(state, cases[n], seed, tightness); });
    std::erase_if(cases, [&](const Case& c) { return !needs_more_runs(state, c.problem); });
  }
  audit.tightness = tightness.rows();
  state.for_each_peer_case(
      "peers' cases, with every correct kernel",
      [&](const Case& c, const Inputs& inputs, const std::vector<std::size_t>& rules) {
        run_on_peer_case(state, c, inputs, rules);
      });
}

}  // namespace attncheck
