#include "gate/tools/bench.hpp"

#include <fmt/format.h>

#include "gate/cli/reporting.hpp"
#include "gate/run/run.hpp"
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
  Selection selection = command.selection;
  if (selection.kernel.empty()) selection.kernel = gpu_architecture() == "sm_90a" ? "fa3" : "fa2";
  const std::filesystem::path library = library_for(selection, DeviceChoice::cuda);

  // Each case is printed and saved as soon as it is timed, so `timed` holds those that are done.
  Bench timed;
  Report report{.command = "bench"};
  Run run{.open = [&] { return open_on_gpu(library); }, .options = {{command.profile}}};
  run.options.jobs = 1;  // other cases would take the GPU's time
  run.options.diagnose = false;
  run.select = [&](const Capabilities& subject) {
    std::vector<TestCase> tests;
    for (const Case& c : bench_cases(subject, command.selection.globs)) {
      tests.push_back(timed_case(c, command.repeats, timed));
    }
    return tests;
  };
  run.started = [&](const Report& start) {
    timed.report = start;
    timed.report.cases.clear();
    timed.report.versions["attncheck"] = ATTNCHECK_VERSION;
    fmt::print("{}", format_bench_heading(start));
  };
  run.options.judged = [&](std::size_t n, const CaseResult& result) {
    timed.report.cases.push_back(result);
    timed.report.interrupted = n + 1 < report.cases.size();
    fmt::print("{}", format_bench_case(timed, result));
    std::ignore = std::fflush(stdout);
    if (command.out) write_atomically(file, {bench_json(timed)});
  };
  carry_out(run, report);
  fmt::print("\n{}", printable(format_conclusion(report)));
  return status_of(report.verdict());
}

}  // namespace attncheck::cli
