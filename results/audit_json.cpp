#include "results/audit.hpp"
#include "results/json.hpp"

namespace attncheck {
namespace {

template <class Types>
Json type_names(const Types& types) {
  Json json = Json::array();
  for (const DType type : types) json.push_back(name_of(type));
  return json;
}

Json to_json(const Alarms& alarms) {
  return {{"runs", alarms.runs}, {"failed", alarms.failed}};
}

Json to_json(const DiagnosisAudit& d) {
  return {{"diagnosed", d.diagnosed},
          {"right_causes", d.right_causes},
          {"wrong_causes", d.wrong_causes},
          {"top_cause", d.top_cause},
          {"trigger", d.trigger}};
}

Json rules_of(const Audit& audit) {
  Json all = Json::array();
  for (std::size_t n = 0; n < audit.rules.size(); ++n) {
    const RuleAudit& rule = audit.rules[n];
    const OnInputs<Index> caught = audit.caught_by(n);
    Json json{{"name", rule.name},
              {"description", rule.description},
              {"suite", {{"caught", caught.suite}, {"false_alarms", to_json(rule.alarms.suite)}}}};
    if (!rule.inputs.empty()) {
      json["own"] = {{"inputs", rule.inputs},
                     {"caught", caught.own},
                     {"false_alarms", to_json(rule.alarms.own)}};
    }
    all.push_back(json);
  }
  return all;
}

Json faults_of(const Audit& audit) {
  Json all = Json::array();
  for (const FaultAudit& fault : audit.faults) {
    Json caught;
    for (std::size_t n = 0; n < audit.rules.size(); ++n) {
      Json& entry = caught[audit.rules[n].name] = {{"suite", type_names(fault.caught[n].suite)}};
      if (!audit.rules[n].inputs.empty()) entry["own"] = type_names(fault.caught[n].own);
    }
    Json json{{"name", fault.name},
              {"kind", fault.kind},
              {"topic", audit.topics.at(fault.topic).name},
              {"description", fault.description},
              {"failing_cases", fault.failing_cases}};
    json.update(to_json(fault.anywhere));
    if (!fault.path.empty()) (json["confined"] = to_json(fault.confined))["path"] = fault.path;
    json["caught"] = caught;
    all.push_back(json);
  }
  return all;
}

Json topics_of(const Audit& audit) {
  Json all = Json::array();
  for (const TopicAudit& topic : audit.topics) {
    all.push_back({{"name", topic.name},
                   {"false_alarms", to_json(topic.alarms)},
                   {"worst", number(topic.worst_ratio)}});
  }
  return all;
}

Json variants_of(const Audit& audit) {
  Json all = Json::array();
  for (const VariantAudit& variant : audit.variants) {
    Json json{{"name", variant.name},
              {"description", variant.description},
              {"profile", name_of(variant.profile)},
              {"false_alarms", to_json(variant.alarms)},
              {"undecided", variant.undecided},
              {"as_own_tensors", to_json(variant.as_own_tensors)},
              {"examples", variant.examples}};
    if (audit.user) json["fails_user_tolerance"] = type_names(variant.fails_user);
    all.push_back(json);
  }
  return all;
}

Json tightness_of(const Audit& audit) {
  Json all = Json::array();
  for (const Tightness& t : audit.tightness) {
    all.push_back({{"profile", name_of(t.profile)},
                   {"dtype", name_of(t.type)},
                   {"tensor", name_of(t.output)},
                   {"most_keys", t.most_keys == 0 ? Json("inf") : Json(t.most_keys)},
                   {"worst", number(t.worst)},
                   {"median", number(t.median)}});
  }
  return all;
}

Json to_json(const UserAudit& user) {
  Json least = Json::array();
  for (const auto& [key, tolerance] : user.least) {
    least.push_back({{"dtype", name_of(key.first)},
                     {"tensors", key.second ? "gradients" : "o"},
                     {"atol", number(tolerance.atol)},
                     {"rtol", number(tolerance.rtol)}});
  }
  return {{"atol", user.given.atol}, {"rtol", user.given.rtol}, {"least", least}};
}

}  // namespace

void write_audit_json(const Audit& audit, const std::filesystem::path& path) {
  Json head{{"schema_version", kAuditSchemaVersion},
            {"suite", audit.suite},
            {"seed", audit.seed},
            {"seeds", audit.seeds},
            {"dtypes", type_names(audit.types)},
            {"versions", audit.versions},
            {"false_alarms", to_json(audit.false_alarms())},
            {"faults_caught", audit.caught_by(0).suite},
            {"faults_rightly_diagnosed", audit.rightly_diagnosed()},
            {"extremes",
             {{"max_z", audit.extremes.max_z},
              {"rms_z", audit.extremes.rms_z},
              {"models_excess", audit.extremes.models_excess}}}};
  if (const auto& paths = audit.paths) {
    head["paths"] = {{"conjunctions", paths->conjunctions},
                     {"caught_by_suite", paths->caught_by_suite},
                     {"added_by_search", paths->added_by_search},
                     {"common", paths->common},
                     {"common_caught_by_suite", paths->common_caught},
                     {"missed", paths->missed},
                     {"faults_rightly_diagnosed", audit.rightly_diagnosed(&FaultAudit::confined)}};
  }
  if (audit.user) head["user_tolerance"] = to_json(*audit.user);
  const std::string text = text_with_lists(head, {{"rules", rules_of(audit)},
                                                  {"topics", topics_of(audit)},
                                                  {"faults", faults_of(audit)},
                                                  {"variants", variants_of(audit)},
                                                  {"tightness", tightness_of(audit)}});
  write_atomically(path, {text});
}

}  // namespace attncheck
