#include "gate/tools/bench.hpp"

#include <fmt/core.h>

#include "gate/cli/reporting.hpp"
#include "gate/run/runner.hpp"
#include "results/text.hpp"
#include "support/atomic_write.hpp"
#include "support/errors.hpp"

namespace attncheck::cli {
namespace {

constexpr const char* kNoEmulator =
    "bench needs a GPU, since the emulator's time is not a kernel's time. `attncheck run "
    "--verbose` gives the emulator's counts";

std::unique_ptr<Subject> open_on_gpu(const std::filesystem::path& library) {
  try {
    return open_cuda_subject(library, DeviceChoice::cuda);
  } catch (const Unavailable& error) {
    throw Unavailable(fmt::format("{}; {}", error.what(), kNoEmulator));
  }
}

}  // namespace

Status bench(const BenchCommand& command) {
  if (command.device == DeviceChoice::emulator) throw InputError("{}", kNoEmulator);
  const std::filesystem::path file = std::filesystem::path(command.out.value_or("")) / "bench.json";
  if (command.out) {
    create_folder(*command.out);
    std::filesystem::remove(file);
  }
  const std::unique_ptr<Subject> subject = open_on_gpu(library_for(command.selection));
  const std::vector<Case> cases =
      bench_cases(subject->info().capabilities, command.selection.globs);

  Bench timed{{.command = "bench", .profile = command.profile}};
  Report& report = timed.report;
  describe_subject(subject->info(), report);
  report.versions["attncheck"] = ATTNCHECK_VERSION;
  fmt::print("{}", format_bench_heading(report));
  for (const Case& c : cases) {
    time_case(c, *subject, command.repeats, timed);
    fmt::print("{}", format_bench_case(timed, report.cases.back()));
    std::ignore = std::fflush(stdout);
    report.interrupted = report.cases.size() < cases.size();
    if (command.out) write_atomically(file, {bench_json(timed)});
  }
  fmt::print("\n{}", printable(format_conclusion(report)));
  return status_of(report.verdict());
}

}  // namespace attncheck::cli
