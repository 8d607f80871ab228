// Reports pass to and from Python as JSON. These functions make, join and write them.

#include "python/native/binding.hpp"
#include "results/output_folder.hpp"
#include "results/report_files.hpp"
#include "results/report_json.hpp"
#include "results/text.hpp"

namespace attncheck::python {
namespace {

std::string path_in(const nb::bytes& path) {
  return {path.c_str(), path.size()};
}

/// The report that one run of all these reports' cases would have given.
std::pair<std::string, std::string> join_reports(const std::vector<std::string>& texts,
                                                 bool whole_suite, bool interrupted) {
  Report whole = parse_report(texts.at(0));
  for (const std::string& text : std::span(texts).subspan(1)) {
    Report part = parse_report(text);
    std::ranges::move(part.cases, std::back_inserter(whole.cases));
    whole.code.add(part.code);
    // What one case did not try, another may have.
    std::erase_if(whole.not_tried, [&](const std::string& trait) {
      return std::ranges::count(part.not_tried, trait) == 0;
    });
    if (part.claims.size() > whole.claims.size()) whole.claims = part.claims;
    if (part.sanitizer) {
      std::tie(whole.device, whole.sanitizer) = std::tie(part.device, part.sanitizer);
    }
  }
  whole.whole_suite = whole_suite;
  whole.interrupted = interrupted;
  return render(std::move(whole));
}

/// An OutputFolder that Python holds until it calls release().
struct HeldFolder {
  std::unique_ptr<OutputFolder> folder;
};

HeldFolder take_folder(const nb::bytes& path, bool clear_failures) {
  const std::string name = path_in(path);
  const nb::gil_scoped_release unlocked;  // the run that has the folder may be another thread's
  HeldFolder held{std::make_unique<OutputFolder>(name)};
  if (clear_failures) held.folder->clear_failures();
  return held;
}

}  // namespace

std::pair<std::string, std::string> render(Report report) {
  report.versions["attncheck"] = ATTNCHECK_VERSION;
  return {report_json(report), format_report(report, false)};
}

void bind_reports(nb::module_& module) {
  module.def("write_report", [](const std::string& json, const nb::bytes& folder) {
    write_report_files(parse_report(json), path_in(folder));
  });
  module.def("join_reports", join_reports);
  nb::class_<HeldFolder>(module, "HeldFolder").def("release", [](HeldFolder& held) {
    held.folder.reset();
  });
  module.def("take_folder", take_folder);
}

}  // namespace attncheck::python
