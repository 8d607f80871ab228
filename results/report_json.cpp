#include "results/report_json.hpp"

#include "results/coverage.hpp"
#include "results/json.hpp"
#include "results/problem_json.hpp"

namespace attncheck {
namespace {

Json to_json(const TensorResult& tensor) {
  const auto& [at, got, truth, allowed] = tensor.worst;
  Json json{{"name", name_of(tensor.output)},
            {"elements", tensor.elements},
            {"sight", name_of(tensor.sight)},
            {"nonzero_rows", tensor.nonzero_rows},
            {"sighted_rows", tensor.sighted_rows},
            {"worst_ratio", number(tensor.worst_ratio)},
            {"worst",
             {{"batch", at.batch},
              {"row", at.row},
              {"head", at.head},
              {"channel", at.column},
              {"got", number(got)},
              {"true", number(truth)},
              {"allowed", number(allowed)}}},
            {"resolution", number(tensor.resolution)},
            {"element_resolution", number(tensor.element_resolution)}};
  if (tensor.rms_ratio) json["rms_ratio"] = number(*tensor.rms_ratio);
  if (const auto& s = tensor.statistics) {
    json["statistics"] = {
        {"max_z", number(s->max_z)}, {"rms_z", number(s->rms_z)}, {"bias", number(s->bias)}};
  }
  if (const auto& m = tensor.models) {
    json["models"] = {{"rms_z", number(m->rms_z)},
                      {"models_rms_z", number(m->models_rms_z)},
                      {"excess", number(m->excess)}};
  }
  if (const auto& h = tensor.heat) {
    json["heat"] = {{"batch", h->batch},       {"head", h->head},
                    {"rows", h->rows},         {"columns", h->columns},
                    {"row_step", h->row_step}, {"column_step", h->column_step},
                    {"cells", h->cells}};
  }
  return json;
}

Json to_json(const Probe& probe) {
  return {{"what", probe.what},
          {"id", probe.id},
          {"outcome", name_of(probe.outcome)},
          {"detail", probe.detail}};
}

Json to_json(const Cause& cause) {
  Json json{{"name", cause.name}, {"description", cause.description}};
  if (!cause.options.empty()) json["options"] = cause.options;
  return json;
}

Json to_json(const Site& site) {
  return {{"action", site.action},          {"kernel", site.kernel}, {"block", site.block},
          {"thread", site.thread},          {"source", site.source}, {"ptx_line", site.ptx_line},
          {"instruction", site.instruction}};
}

Json to_json(const Counts& counts) {
  Json json = Json::object();
  for (const auto& [kernel, c] : counts) {
    json[kernel] = {{"launches", c.launches},
                    {"warp_instructions", total(c.instructions)},
                    {"by_class", c.instructions},
                    {"sectors", c.sectors},
                    {"fewest_sectors", c.fewest_sectors},
                    {"bank_conflicts", total(c.bank_conflicts)}};
    if (!c.bank_conflicts.empty()) json[kernel]["conflicts_by_line"] = c.bank_conflicts;
  }
  return json;
}

Json to_json(const Finding& finding) {
  Json json{{"check", name_of(finding.check)}, {"message", finding.message}};
  if (!finding.tensor.empty()) json["tensor"] = finding.tensor;
  if (finding.count != 0) json["count"] = finding.count;
  if (!finding.where.empty()) json["where"] = finding.where;
  for (const Site& site : finding.sites) json["sites"].push_back(to_json(site));
  return json;
}

Json to_json(const Regression& regression) {
  return {{"id", regression.id}, {"message", regression.message}};
}

Json to_json(const Claim& claim) {
  return {{"trait", claim.trait}, {"required", claim.required}};
}

template <class T>
Json list(const std::vector<T>& items) {
  Json json = Json::array();
  for (const T& item : items) json.push_back(to_json(item));
  return json;
}

Json to_json(const Diagnosis& diagnosis) {
  Json json{{"searched", diagnosis.searched}, {"causes", list(diagnosis.causes)}};
  if (diagnosis.accepted_under) json["accepted_under"] = name_of(*diagnosis.accepted_under);
  if (!diagnosis.rounding.empty()) json["rounding"] = diagnosis.rounding;
  for (const Profile profile : diagnosis.accepted_by) {
    json["accepted_by"].push_back(name_of(profile));
  }
  if (diagnosis.trigger) json["trigger"] = *diagnosis.trigger;
  if (diagnosis.depends_on_earlier_calls) json["depends_on_earlier_calls"] = true;
  if (const auto& shrunk = diagnosis.shrunk) {
    json["shrunk"] = {{"id", shrunk->id}, {"replay", shrunk->replay}};
    if (!shrunk->file.empty()) json["shrunk"]["file"] = shrunk->file;
    if (!shrunk->check.empty()) json["shrunk"]["check"] = shrunk->check;
  }
  return json;
}

Json lists_of(const CodeCoverage& code) {
  Json json = Json::object();
  for (const auto& [digest, k] : code.kernels) {
    json["kernel_coverage"].push_back({{"name", k.name},
                                       {"digest", digest},
                                       {"file", k.file},
                                       {"line", k.line},
                                       {"launches", k.launches},
                                       {"blocks", k.blocks}});
  }
  for (const auto& [file, lines] : code.lines) {
    json["line_coverage"].push_back({{"file", file}, {"lines", lines}});
  }
  return json;
}

Json to_json(const Baseline& baseline) {
  return {{"verdict", name_of(baseline.verdict)},
          {"file", baseline.file},
          {"regressions", list(baseline.regressions)},
          {"known", baseline.known},
          {"fixed", baseline.fixed},
          {"missing_evidence", baseline.missing_evidence}};
}

Json to_json(const CaseResult& result) {
  Json json{{"id", result.id}, {"family", result.family}, {"verdict", name_of(result.verdict)}};
  if (result.verdict == Verdict::fail) json["cause"] = result.cause();
  if (result.verdict == Verdict::undecided) {
    json["reason"] = name_of(result.reason);
    json["expected"] = result.expected;
  }
  if (result.verdict == Verdict::unsupported) json["expected"] = result.expected;
  if (!result.detail.empty()) json["detail"] = result.detail;
  json["problem"] = problem_json(result.problem);
  json["backward"] = result.backward;
  if (!result.sampled_rows.empty()) json["sampled_rows"] = result.sampled_rows;
  json["kernels"] = result.kernels;
  for (const Configuration& c : result.configurations) {
    json["configurations"].push_back(
        {{"kernel", c.kernel}, {"text", c.text}, {"number", c.number}, {"of", c.of}});
  }
  if (result.splits != 0) json["splits"] = result.splits;
  if (!result.counts.empty()) json["counts"] = to_json(result.counts);
  json["tensors"] = list(result.tensors);
  json["findings"] = list(result.findings);
  if (result.is_suspect()) json["diagnosis"] = to_json(result.diagnosis);
  if (!result.accepted.empty()) json["accepted"] = list(result.accepted);
  if (!result.traits.empty()) json["traits"] = result.traits;
  if (!result.declined.empty()) json["declined"] = result.declined;
  if (!result.caveats.empty()) json["caveats"] = result.caveats;
  if (result.lost_property) json["lost_property"] = true;
  json["notes"] = result.notes;
  json["replay"] = result.replay;
  return json;
}

}  // namespace

std::string report_json(const Report& report) {
  Json summary = Json::object();
  for (const Verdict v : kVerdicts) summary[std::string(name_of(v))] = report.count(v);

  Json head{{"schema_version", kReportSchemaVersion},
            {"verdict", name_of(report.verdict())},
            {"summary", summary},
            {"undecided_by_family", report.undecided_by_family()},
            {"missing_evidence", report.missing_evidence()},
            {"command", report.command},
            {"subject", report.subject},
            {"device", {{"kind", name_of(report.device.kind)}, {"name", report.device.name}}},
            {"profile", name_of(report.profile)},
            {"seed", report.seed},
            {"versions", report.versions},
            {"not_tried", report.not_tried}};
  if (!report.suite.empty()) head["suite"] = report.suite;
  if (const auto limits = limits_of(report); !limits.empty()) head["limits"] = limits;
  if (!report.claims.empty()) head["claims"] = list(report.claims);
  if (report.whole_suite) head["whole_suite"] = true;
  if (!report.caveats.empty()) head["caveats"] = report.caveats;
  if (!report.accept.empty()) head["accept"] = report.accept;
  if (!report.obstacle.empty()) head["obstacle"] = report.obstacle;
  if (report.interrupted) head["interrupted"] = true;
  if (const auto& s = report.shard) {
    head["shard"] = {{"index", s->index},
                     {"count", s->count},
                     {"cases", s->cases},
                     {"selection", s->selection},
                     {"library", s->library}};
  }
  if (report.baseline) head["baseline"] = to_json(*report.baseline);
  if (report.sanitizer) head["sanitizer"] = *report.sanitizer;
  if (const Counts counts = report.counts(); !counts.empty()) head["counts"] = to_json(counts);
  if (!report.probes.empty()) head["probes"] = list(report.probes);

  if (const auto& s = report.search) {
    head["search"] = {
        {"seconds", s->seconds}, {"cases", s->cases}, {"with_new_code", s->with_new_code}};
  }

  Json lists = lists_of(report.code);
  Json& cases = lists["cases"] = Json::array();
  for (const CaseResult& result : report.cases) cases.push_back(to_json(result));
  return text_with_lists(head, lists);
}

}  // namespace attncheck
