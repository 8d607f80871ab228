#include "tests/fuzz/report_target.hpp"

#include "results/baseline.hpp"
#include "results/report_files.hpp"
#include "results/report_json.hpp"
#include "results/shards.hpp"
#include "results/text.hpp"
#include "support/errors.hpp"

namespace attncheck::fuzz {
namespace {

CaseResult passing_case() {
  CaseResult c{.id = "a", .family = "f", .sampled_rows = {0, 1}, .verdict = Verdict::pass};
  c.problem.window = {3, 0};
  c.problem.cu_seqlens_q = c.problem.cu_seqlens_k = {0, 1};
  c.tensors = {{.elements = 64,
                .sight = Sight::sighted,
                .nonzero_rows = 8,
                .worst_ratio = 0.5,
                .rms_ratio = 0.25,
                .resolution = 1e-30,
                .element_resolution = 0.125,
                .statistics = Statistics{1, 1, 0},
                .models = ModelComparison{1, 1, 0.5}}};
  c.counts["k"] = {1, {{"mma", 2}}, 4, 2, {{"a.cu:3", 1}}};
  return c;
}

CaseResult failing_case() {
  CaseResult c{.id = "b", .family = "f", .verdict = Verdict::fail};
  c.findings = {{Check::race, "O", 1, "m", {"w"}, {{"read", "k", {}, {}, "a.cu:3", 7, "ld"}}}};
  c.tensors = {{.worst_ratio = HUGE_VAL, .heat = HeatMap{0, 0, 1, 2, 1, 1, {"07"}}}};
  c.diagnosis = {true, {{"n", "d", "o"}}, Profile::loose, Shrunk{"i", "r", "f", "c"}};
  return c;
}

}  // namespace

bool feed_report(std::string_view text) {
  Report report;
  try {
    report = parse_report(text);
    report = merge_shards({{"a", report}});
  } catch (const InputError&) {
    return false;
  }
  for (const auto write : {junit_xml, report_html}) write(report);
  format_report(report, true);
  parse_report(report_json(report));
  report.baseline = compare_with_baseline(report, report);
  format_report(report, false);
  return true;
}

std::string report_seed() {
  Report report{.command = "run",
                .sanitizer = true,
                .versions = {{"attncheck", "1"}},
                .shard = Shard{1, 1, 3, "s", "l"},
                .cases = {passing_case(), failing_case(), {.id = "c"}},
                .probes = {{"w", "i", ProbeOutcome::refused, "d"}}};
  report.baseline = compare_with_baseline(report, report);
  return report_json(report);
}

}  // namespace attncheck::fuzz
