#include "python/native/binding.hpp"
#include "results/report_files.hpp"
#include "results/report_json.hpp"
#include "results/text.hpp"
#include "support/wording.hpp"

namespace attncheck::python {

Conventions conventions_in(const nb::dict& options) {
  const auto either = [&](const char* name, const char* usual, const char* other) {
    const auto value = entry<std::string>(options, name);
    if (value != usual && value != other) {
      throw InputError("{} must be '{}' or '{}', not '{}'", name, usual, other, value);
    }
    return value == other;
  };
  const auto empty = entry<double>(options, "empty_lse");
  if (empty != 0 && !std::isinf(empty)) {
    throw InputError("empty_lse must be -inf, inf or 0, not {}", empty);
  }
  return {.lse_base_2 = either("lse_base", "e", "2"),
          .empty_row_lse = empty,
          .alibi_by_key = either("alibi_lse", "distance", "key")};
}

Profile profile_in(const nb::dict& options) {
  return choose("profile", entry<std::string>(options, "profile"), kProfiles);
}

std::pair<std::string, std::string> render(Report report) {
  report.versions["attncheck"] = ATTNCHECK_VERSION;
  return {report_json(report), format_report(report, false)};
}

namespace {

/// The report that one run of all these reports' cases would have given.
std::pair<std::string, std::string> join_reports(const std::vector<std::string>& texts) {
  Report whole = parse_report(texts.at(0));
  for (const std::string& text : std::span(texts).subspan(1)) {
    std::ranges::move(parse_report(text).cases, std::back_inserter(whole.cases));
  }
  return render(std::move(whole));
}

}  // namespace
}  // namespace attncheck::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param): the macro's own
  namespace python = attncheck::python;
  const nanobind::exception<attncheck::InputError> error(module, "InputError", PyExc_ValueError);
  attncheck::set_wording(attncheck::Wording::keywords);
  module.attr("version") = ATTNCHECK_VERSION;
  module.def("write_report", [](const std::string& json, const nanobind::bytes& folder) {
    attncheck::write_report_files(attncheck::parse_report(json),
                                  std::string(folder.c_str(), folder.size()));
  });
  module.def("join_reports", python::join_reports);
  python::bind_tables(module);
  python::bind_saved(module);
  python::bind_verify(module);
  python::bind_emulator(module);
}
