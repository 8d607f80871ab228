#include "results/bench.hpp"

#include <fmt/format.h>

#include "results/case_text.hpp"
#include "results/json.hpp"
#include "results/problem_json.hpp"
#include "results/text.hpp"

namespace attncheck {
namespace {

constexpr std::array kPassNames{"forward", "backward"};
constexpr std::array kPassOperations{1.0, 2.5};

double teraflops(double operations, double milliseconds) {
  return operations / milliseconds * 1e-9;
}

std::span<const PassMeasurement> passes_of(const Bench& bench, const CaseResult& result) {
  const auto found = bench.passes.find(result.id);
  return found == bench.passes.end() ? std::span<const PassMeasurement>() : found->second;
}

Json to_json(const Times& times) {
  return {{"runs", times.runs}, {"median_ms", times.median}, {"p95_ms", times.tail}};
}

Json to_json(const PassMeasurement& pass, double operations) {
  Json json = to_json(pass.times);
  json["tflops"] = teraflops(operations, pass.times.median);
  json["kernels_alone"] = pass.kernels_alone;
  json["workspace_bytes"] = pass.workspace_bytes;
  for (const KernelLaunch& l : pass.launches) {
    json["launches"]
        .emplace_back(Json{{"kernel", l.kernel},
                           {"blocks", l.blocks},
                           {"threads", l.threads},
                           {"registers", l.registers},
                           {"shared_bytes", l.shared_bytes}})
        .update(to_json(l.times));
  }
  return json;
}

Json to_json(const Bench& bench, const CaseResult& result) {
  Json json{{"id", result.id},
            {"verdict", name_of(result.verdict)},
            {"problem", problem_json(result.problem)}};
  if (result.verdict == Verdict::fail) json["cause"] = result.cause();
  if (!result.detail.empty()) json["detail"] = result.detail;
  if (result.splits != 0) json["splits"] = result.splits;
  const auto passes = passes_of(bench, result);
  for (std::size_t n = 0; n < passes.size(); ++n) {
    json[kPassNames.at(n)] =
        to_json(passes[n], kPassOperations.at(n) * forward_operations(result.problem));
  }
  return json;
}

}  // namespace

double forward_operations(const Problem& p) {
  if (p.causal == Causal::none) return 4 * p.work();
  // The area under the diagonal: a half, if the scores are square.
  const auto side = double(std::min(p.queries, p.keys));
  const double corner = side * side / 2 / (double(p.queries) * double(p.keys));
  const bool corner_is_seen = (p.causal == Causal::top_left) == (p.queries <= p.keys);
  return 4 * p.work() * (corner_is_seen ? corner : 1 - corner);
}

std::string bench_json(const Bench& bench) {
  const Report& report = bench.report;
  Json cases = Json::array();
  for (const CaseResult& result : report.cases) cases.push_back(to_json(bench, result));
  const Json head{{"schema_version", 1},
                  {"verdict", name_of(report.verdict())},
                  {"missing_evidence", report.missing_evidence()},
                  {"subject", report.subject},
                  {"device", {{"kind", name_of(report.device.kind)}, {"name", report.device.name}}},
                  {"profile", name_of(report.profile)},
                  {"versions", report.versions}};
  return text_with_lists(head, {{"cases", std::move(cases)}});
}

std::string format_bench_heading(const Report& report) {
  return printable(fmt::format("{} on {}\n\n{:<12}{:>10}{:>10}{:>10}{:>17}\n", report.subject,
                               report.device.name, "", "median ms", "95% ms", "TFLOP/s",
                               "workspace bytes"));
}

std::string format_bench_case(const Bench& bench, const CaseResult& result) {
  const auto passes = passes_of(bench, result);
  ShownFindings shown;
  if (passes.empty()) return printable(format_case(result, shown));
  const double forward = forward_operations(result.problem);
  std::string text = result.id + "\n";
  for (std::size_t n = 0; n < passes.size(); ++n) {
    const Times& times = passes[n].times;
    text += fmt::format(
        "  {:<10}{:>10.4f}{:>10.4f}{:>10.1f}{:>17}\n", kPassNames.at(n), times.median, times.tail,
        teraflops(kPassOperations.at(n) * forward, times.median), passes[n].workspace_bytes);
    for (const KernelLaunch& l : passes[n].launches) {
      text += fmt::format("{:>22.4f}{:>10.4f}  {}, {} blocks of {}\n", l.times.median, l.times.tail,
                          l.kernel, l.blocks, l.threads);
    }
    if (passes[n].kernels_alone) {
      text += "    That is the sum of its kernels, without the launcher's copies and waits.\n";
    }
  }
  if (passes.size() == 2) {
    const double both = passes[0].times.median + passes[1].times.median;
    text += fmt::format("  {:<10}{:>10.4f}{:>20.1f}\n", "both", both,
                        teraflops((1 + kPassOperations[1]) * forward, both));
  }
  return printable(text);
}

}  // namespace attncheck
