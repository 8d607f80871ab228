#include <fmt/ranges.h>

#include <pugixml.hpp>
#include <sstream>

#include "results/case_text.hpp"
#include "results/json.hpp"
#include "results/report_files.hpp"
#include "results/text.hpp"

namespace attncheck {
namespace {

/// XML has no way to write control characters, broken UTF-8, U+FFFE or U+FFFF.
std::string xml_text(std::string_view raw) {
  auto text = Json::parse(json_text(printable(raw), -1)).get<std::string>();
  for (const char* banned : {"\uFFFE", "\uFFFF"}) {
    for (std::size_t at = 0; (at = text.find(banned, at)) != std::string::npos;) {
      text.replace(at, 3, "\uFFFD");
    }
  }
  return text;
}

void set(pugi::xml_node node, const char* name, std::string_view value) {
  node.append_attribute(name) = xml_text(value).c_str();
}

pugi::xml_node add_test(pugi::xml_node suite, std::string_view family, std::string_view name) {
  const pugi::xml_node test = suite.append_child("testcase");
  set(test, "classname", fmt::format("attncheck.{}", family));
  set(test, "name", name);
  return test;
}

void mark(pugi::xml_node test, const char* kind, std::string_view message,
          std::string_view body = "") {
  const pugi::xml_node node = test.append_child(kind);
  set(node, "message", message);
  if (!body.empty()) node.text() = xml_text(body).c_str();
}

void add_case(pugi::xml_node suite, const CaseResult& result, const std::string& regression,
              bool known) {
  pugi::xml_node test = add_test(suite, result.family, result.id);
  ShownFindings shown;  // each test case is read alone
  const std::string why = result.verdict == Verdict::fail ? result.cause() : result.detail;
  if (!regression.empty()) {
    mark(test, "failure", "regression: " + regression, format_case(result, shown));
  } else if (known) {
    mark(test, "skipped", "no worse than in the baseline: " + why);
  } else if (result.verdict == Verdict::fail) {
    mark(test, "failure", why, format_case(result, shown));
  } else if (result.verdict != Verdict::pass) {
    mark(test, result.expected ? "skipped" : "error",
         fmt::format("{}: {}", name_of(result.verdict), why));
  }
  if (!result.sampled_rows.empty()) {
    test.append_child("system-out").text() =
        fmt::format("{} of {} query rows were judged, and not dK or dV", result.sampled_rows.size(),
                    result.problem.queries)
            .c_str();
  }
}

void add_properties(pugi::xml_node suite, const Report& report) {
  pugi::xml_node properties = suite.append_child("properties");
  const auto add = [&](std::string_view name, std::string_view value) {
    const pugi::xml_node property = properties.append_child("property");
    set(property, "name", name);
    set(property, "value", value);
  };
  add("verdict", name_of(report.verdict()));
  add("device", report.device.name);
  add("profile", name_of(report.profile));
  add("seed", std::to_string(report.seed));
  for (const auto& [name, version] : report.versions) add(name, version);
}

}  // namespace

std::string junit_xml(const Report& report) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("testsuites");
  const pugi::xml_node suite = root.append_child("testsuite");
  set(suite, "name", "attncheck: " + report.subject);
  add_properties(suite, report);

  const Baseline baseline =
      report.baseline.value_or(Baseline{.missing_evidence = report.missing_evidence()});
  std::multimap<std::string, std::string> regressions;
  for (const auto& [id, message] : baseline.regressions) regressions.emplace(id, message);
  for (const CaseResult& result : report.cases) {
    const auto regression = regressions.extract(result.id);
    add_case(suite, result, regression ? regression.mapped() : "",
             baseline.known.contains(result.id));
  }
  for (const auto& [id, message] : regressions) {
    mark(add_test(suite, "baseline", id.empty() ? message : id), "failure",
         "regression: " + message);
  }
  if (report.outcome() == Verdict::undecided) {
    mark(add_test(suite, "run", "evidence"), "error",
         fmt::format("{}", fmt::join(baseline.missing_evidence, "; ")));
  }

  const auto count = [&](const char* path) {
    return std::to_string(suite.select_nodes(path).size());
  };
  for (const pugi::xml_node node : {root, suite}) {
    set(node, "tests", count("testcase"));
    set(node, "failures", count("testcase/failure"));
    set(node, "errors", count("testcase/error"));
  }
  // JUnit's schema has no such attribute for <testsuites>.
  set(suite, "skipped", count("testcase/skipped"));
  std::ostringstream text;
  document.save(text, "  ");
  return std::move(text).str();
}

}  // namespace attncheck
