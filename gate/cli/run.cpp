#include <fmt/core.h>
#include <fnmatch.h>

#include "cases/description.hpp"
#include "cases/files/arrays.hpp"
#include "cases/suites.hpp"
#include "gate/cli/checkpoint.hpp"
#include "gate/run/probes.hpp"
#include "gate/run/runner.hpp"
#include "results/shards.hpp"
#include "results/text.hpp"
#include "support/digest.hpp"
#include "support/errors.hpp"

namespace attncheck::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFileId = "input";

bool is_tensor_file(const RunCommand& command) {
  return command.input && extension_of(*command.input) != ".json";
}

/// The layout in memory is the subject's affair, not the file's.
TestCase file_test_case(const ProblemFile& file, const Capabilities& subject) {
  TestCase test{
      .id = std::string(kFileId), .family = std::string(kFileId), .setup = {file.problem}};
  test.setup.placement = fit(test.setup, subject).placement;
  test.inputs = [&file] { return file.inputs; };
  return test;
}

void keep_matching(std::vector<TestCase>& tests, const std::vector<std::string>& globs) {
  if (globs.empty()) return;
  const auto matches = [](const std::string& glob, const TestCase& test) {
    return fnmatch(glob.c_str(), test.id.c_str(), 0) == 0;
  };
  for (const std::string& glob : globs) {
    if (std::ranges::none_of(tests, [&](const TestCase& test) { return matches(glob, test); })) {
      throw InputError("no case of the input matches '{}'", glob);
    }
  }
  std::erase_if(tests, [&](const TestCase& test) {
    return std::ranges::none_of(globs,
                                [&](const std::string& glob) { return matches(glob, test); });
  });
}

std::vector<TestCase> make_test_cases(const RunCommand& command,
                                      const std::optional<ProblemFile>& file,
                                      const Capabilities& subject) {
  const Selection& selection = command.selection;
  std::vector<TestCase> tests;
  if (file) {
    tests.push_back(file_test_case(*file, subject));
  } else {
    for (const Case& c : command.input ? read_description(*command.input, subject)
                                       : select_cases(selection.suite, subject, selection.globs,
                                                      command.problem.profile)) {
      tests.push_back(make_test_case(c, command.seed));
    }
  }
  if (command.input) keep_matching(tests, selection.globs);
  return tests;
}

std::string replay(const RunCommand& command, const std::string& id, DeviceKind device) {
  std::vector<std::string> words{"run", "--kernel", command.selection.kernel};
  for (const std::string& file : command.selection.sources.files) {
    words.insert(words.end(), {"--source", file});
  }
  for (const std::string& flag : command.selection.sources.flags) words.push_back("--nvcc=" + flag);
  if (is_tensor_file(command)) {
    words.insert(words.end(), {"--input", command.input.value_or("")});
    words.insert(words.end(), command.problem.words.begin(), command.problem.words.end());
  } else {
    words.insert(words.end(), {"--case", id});
  }
  words.insert(words.end(),
               {"--seed", std::to_string(command.seed), "--device", std::string(name_of(device))});
  if (command.architecture) words.insert(words.end(), {"--arch", *command.architecture});
  if (const Index rows = command.problem.file.rows; rows != 0) {
    words.insert(words.end(), {"--rows", std::to_string(rows)});
  }
  if (!command.settings.sanitize) words.insert(words.end(), {"--sanitizer", "off"});
  if (command.settings.seconds > 0) {
    words.insert(words.end(), {"--timeout", fmt::format("{}", command.settings.seconds)});
  }
  return command_line(words, command.problem.profile);
}

void keep_shard(std::vector<TestCase>& tests, Shard& shard, Index rows) {
  shard.cases = std::ssize(tests);
  if (shard.count > shard.cases) {
    throw InputError("--shard asks for {} shards, and the selection has {} cases", shard.count,
                     shard.cases);
  }
  std::uint64_t digest = rows;
  std::vector<TestCase> kept;
  for (Index n = 0; n < shard.cases; ++n) {
    digest = mix(digest, tests[n].id);
    if (holds(shard, n)) kept.push_back(std::move(tests[n]));
  }
  shard.selection = fmt::format("{:016x}", digest);
  tests = std::move(kept);
}

/// A kernel that fails inside its declaration has nothing to show outside it.
bool wants_probes(const RunCommand& command, const Report& report) {
  return !command.input && command.selection.globs.empty() && report.count(Verdict::pass) > 0 &&
         report.shard.value_or(Shard{}).index == 1;
}

void run_into(Report& report, const RunCommand& command, const Reporter& reporter) {
  std::optional<ProblemFile> file;
  if (is_tensor_file(command)) {
    file = read_problem_file(command.input.value_or(""), command.problem.file, SavedOutputs::skip);
  } else if (!command.problem.words.empty()) {
    throw InputError("{} describes a tensor file, so it needs --input with one",
                     command.problem.words.front());
  }
  Selection selection = command.selection;
  DeviceChoice device = command.device;
  if (command.architecture) {
    if (device == DeviceChoice::cuda) {
      throw InputError("--arch is for the emulator, not --device cuda");
    }
    device = DeviceChoice::emulator;
    selection.sources.architecture = *command.architecture;
  }
  const fs::path library = library_for(selection);
  const auto open = [&] {
    return open_cuda_subject(library, device, selection.sources.architecture);
  };
  std::unique_ptr<Subject> subject = open();
  const SubjectInfo info = subject->info();
  describe_subject(info, report);
  device = info.device.kind == DeviceKind::cuda ? DeviceChoice::cuda : DeviceChoice::emulator;
  if (device == DeviceChoice::emulator) report.sanitizer = command.settings.sanitize;

  std::vector<TestCase> tests = make_test_cases(command, file, info.capabilities);
  if (report.shard) {
    keep_shard(tests, *report.shard, command.problem.file.rows);
    report.shard->library = library_digest(library);
  }
  const auto annotated = [&](CaseResult result) {
    result.replay = replay(command, result.id, info.device.kind);
    if (auto& shrunk = result.diagnosis.shrunk) {
      shrunk->replay = replay(command, shrunk->id, info.device.kind);
    }
    if (file) result.notes.insert(result.notes.end(), file->notes.begin(), file->notes.end());
    return result;
  };
  for (const TestCase& test : tests) {
    report.cases.emplace_back(annotated(test.not_run())).detail = "the run ended before this case";
  }
  Checkpoint checkpoint(report, reporter);

  RunOptions options{
      {report.profile, command.seed, command.problem.file.rows, command.settings},
      command.jobs,
      {},
      show_progress,
      command.diagnose,
      [&](std::size_t n, const CaseResult& result) { checkpoint.update(n, annotated(result)); }};
  if (command.report.out) options.failures = fs::path(*command.report.out) / "failures";
  std::ranges::transform(run_test_cases(tests, std::move(subject), open, options),
                         report.cases.begin(), annotated);
  if (wants_probes(command, report)) report.probes = run_probes(*open(), options);
}

}  // namespace

fs::path library_for(const Selection& selection) {
  Sources sources = selection.sources;
  if (const std::string kind = extension_of(selection.kernel);
      kind == ".cu" || kind == ".cpp" || kind == ".cc") {
    sources.files.insert(sources.files.begin(), selection.kernel);
    return compile(sources);
  }
  if (!sources.files.empty() || !sources.flags.empty()) {
    throw InputError("--source and --nvcc need a --kernel that is a source file");
  }
  return selection.kernel == "fa2" ? bundled_kernel() : fs::path(selection.kernel);
}

Status run(const RunCommand& command) {
  Report report{.command = "run",
                .subject = command.selection.kernel,
                .profile = command.problem.profile,
                .seed = command.seed};
  report.shard = command.shard;
  const Reporter reporter(command.report, report);
  if (!command.input) report.suite = name_of(command.selection.suite);
  try {
    run_into(report, command, reporter);
  } catch (const Unavailable& error) {
    report.obstacle = error.what();
    if (report.obstacle.starts_with("no GPU")) report.obstacle += "; --device emulator needs none";
  }
  return reporter.finish(std::move(report));
}

}  // namespace attncheck::cli
