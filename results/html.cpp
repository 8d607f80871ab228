// The page is the files in page/, and draws itself from the report's JSON.

#include <fmt/format.h>

#include "page_parts.hpp"
#include "results/failure_groups.hpp"
#include "results/json.hpp"
#include "results/report_files.hpp"
#include "results/report_json.hpp"
#include "results/text.hpp"

namespace attncheck {
namespace {

/// Escapes every '<' in JSON, so that nothing can end the element that holds it.
std::string inert(std::string_view json) {
  std::string text;
  for (const char c : json) {
    if (c == '<') {
      text += "\\u003c";
    } else {
      text += c;
    }
  }
  return text;
}

Json audit_table() {
  Json audit = Json::parse(page::kAudit);
  audit["faults"] = audit.at("faults").size();
  for (const char* detail : {"variants", "tightness"}) audit.erase(detail);
  return audit;
}

}  // namespace

std::string report_html(const Report& report) {
  Json tree = Json::parse(report_json(report));
  tree["seed"] = std::to_string(report.seed);  // JavaScript would round it
  for (Json& result : tree["cases"]) result.erase("counts");
  for (std::size_t n = 0; n < report.cases.size(); ++n) {
    const std::string trigger = trigger_text(report.cases[n].diagnosis);
    if (!trigger.empty()) tree["cases"][n]["trigger"] = trigger;
  }
  for (const char* list : {"kernel_coverage", "line_coverage"}) tree.erase(list);
  const Json data{{"report", std::move(tree)},
                  {"audit", audit_table()},
                  {"heat_levels", kHeatLevels},
                  {"failures", failure_summary(report)},
                  {"code", summarise(report.code, true)}};
  return fmt::format(fmt::runtime(page::kFrame), fmt::arg("outcome", name_of(report.outcome())),
                     fmt::arg("style", page::kStyle), fmt::arg("data", inert(json_text(data, -1))),
                     fmt::arg("script", page::kScript));
}

}  // namespace attncheck
