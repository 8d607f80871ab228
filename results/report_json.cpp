#include "results/report_json.hpp"

#include "results/json.hpp"

namespace attncheck {
namespace {

Json to_json(const Problem& p) {
  Json json{{"dtype", name_of(p.dtype)},  {"batch", p.batch},           {"heads", p.heads},
            {"kv_heads", p.kv_heads},     {"queries", p.queries},       {"keys", p.keys},
            {"head_size", p.head_size},   {"value_size", p.value_size}, {"scale", p.scale},
            {"causal", name_of(p.causal)}};
  if (p.window.limited()) json["window"] = {p.window.left, p.window.right};
  if (p.softcap != 0) json["softcap"] = p.softcap;
  if (!p.alibi_slopes.empty()) json["alibi_slopes"] = p.alibi_slopes;
  if (p.packed()) {
    json["cu_seqlens_q"] = p.cu_seqlens_q;
    json["cu_seqlens_k"] = p.cu_seqlens_k;
  }
  return json;
}

Json to_json(const TensorResult& tensor) {
  const auto& [at, got, truth, allowed] = tensor.worst;
  return {{"name", name_of(tensor.output)},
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
            {"allowed", number(allowed)}}}};
}

Json to_json(const Finding& finding) {
  Json json{{"check", name_of(finding.check)}, {"message", finding.message}};
  if (!finding.tensor.empty()) json["tensor"] = finding.tensor;
  if (finding.count != 0) json["count"] = finding.count;
  return json;
}

template <class T>
Json list(const std::vector<T>& items) {
  Json json = Json::array();
  for (const T& item : items) json.push_back(to_json(item));
  return json;
}

Json to_json(const CaseResult& result) {
  Json json{{"id", result.id}, {"family", result.family}, {"verdict", name_of(result.verdict)}};
  if (result.verdict == Verdict::fail) json["cause"] = result.cause();
  if (result.verdict == Verdict::undecided) {
    json["reason"] = name_of(result.reason);
    json["expected"] = result.expected;
  }
  if (!result.detail.empty()) json["detail"] = result.detail;
  json["problem"] = to_json(result.problem);
  json["kernels"] = result.kernels;
  if (result.splits != 0) json["splits"] = result.splits;
  json["tensors"] = list(result.tensors);
  json["findings"] = list(result.findings);
  json["notes"] = result.notes;
  json["replay"] = result.replay;
  return json;
}

}  // namespace

void write_report_json(const Report& report, const std::filesystem::path& path) {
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
            {"profile", "strict"},
            {"seed", report.seed},
            {"versions", report.versions},
            {"not_tried", report.not_tried}};
  if (!report.suite.empty()) head["suite"] = report.suite;

  // A case to a line, so that reports can be searched and compared with ordinary tools.
  std::string text = json_text(head, 2);
  text.resize(text.rfind('\n'));
  text += ",\n  \"cases\": [";
  for (const CaseResult& result : report.cases) {
    text += &result == report.cases.data() ? "\n    " : ",\n    ";
    text += json_text(to_json(result), -1);
  }
  write_atomically(path, {text, "\n  ]\n}\n"});
}

}  // namespace attncheck
