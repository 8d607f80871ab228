#include "gate/tools/audit/state.hpp"

#include "cases/suites.hpp"
#include "gate/model/model.hpp"
#include "support/digest.hpp"

namespace attncheck {

std::vector<Case> AuditState::cases(const std::vector<DType>& types) const {
  std::vector<Case> all;
  std::vector<Capabilities> subjects{all_capabilities(), merge_capabilities()};
  // The 16-bit types share a suite, as they do for a kernel that has both.
  for (Capabilities wide : {all_capabilities(), merge_capabilities()}) {
    wide.dtypes = {DType::fp32};
    subjects.push_back(std::move(wide));
  }
  subjects.push_back(fp8_capabilities());
  for (const Capabilities& subject : subjects) {
    std::ranges::copy_if(
        make_suite(options.suite, subject), std::back_inserter(all),
        [&](const Case& c) { return std::ranges::count(types, c.problem.output_type()) > 0; });
  }
  return all;
}

Inputs with_keep_mask(const Case& c, Inputs inputs, std::uint64_t seed) {
  inputs[Operand::keep] = Model{}.draw_keep_mask(c.problem, mix(seed, c.id()));
  return inputs;
}

std::vector<std::size_t> AuditState::rules_for(DType type) const {
  std::vector<std::size_t> found;
  for (std::size_t n = 0; n < rules.size(); ++n) {
    if (type != DType::fp32 && rules[n].applies_to(type)) found.push_back(n);
  }
  return found;
}

void AuditState::for_each_peer_case(
    std::string_view what,
    const std::function<void(const Case&, const Inputs&, const std::vector<std::size_t>&)>& visit)
    const {
  struct Item {
    Case c;
    Values values;
    std::vector<std::size_t> rules;
  };
  std::vector<Item> items;
  for (const DType type : audit.types) {
    std::map<Values, std::vector<std::size_t>> users;
    for (const std::size_t n : rules_for(type)) users[rules[n].values].push_back(n);
    for (const auto& [values, these] : users) {
      for (const Case& c : peer_cases(type, values)) items.push_back({c, values, these});
    }
  }
  for_each_with_progress(items.size(), what, options.progress, [&](std::size_t n) {
    const Item& item = items[n];
    visit(item.c,
          with_keep_mask(item.c, peer_inputs(item.c, item.values, options.seed), options.seed),
          item.rules);
  });
}

bool fails_bound_alone(const CaseResult& result) {
  return std::ranges::any_of(result.findings, [](const Finding& finding) {
    return finding.check != Check::statistical && finding.check != Check::models;
  });
}

Audit run_audit(const AuditOptions& options) {
  AuditState state{options, make_rules(options.tolerance)};
  Audit& audit = state.audit;
  audit.suite = name_of(options.suite);
  audit.seed = options.seed;
  audit.types = options.dtype ? std::vector{*options.dtype} : all_capabilities().dtypes;
  audit.rules = {{"attncheck", "the whole verdict, under strict"},
                 {"its bound alone", "structure and the worst-case bound"}};
  for (const Rule& rule : state.rules) {
    audit.rules.push_back({rule.name, rule.description, std::string(description_of(rule.values))});
  }
  for (const Topic& topic : all_topics()) audit.topics.push_back({std::string(topic.name)});
  if (options.tolerance) audit.user = {*options.tolerance};

  run_faulty_kernels(state);
  if (state.has_paths()) audit_conjunctions(state);
  run_correct_kernels(state);
  return std::move(audit);
}

}  // namespace attncheck
