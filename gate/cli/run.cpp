#include <fmt/format.h>
#include <fnmatch.h>

#include "cases/description.hpp"
#include "cases/files/arrays.hpp"
#include "cases/suites.hpp"
#include "gate/cli/checkpoint.hpp"
#include "gate/run/run.hpp"
#include "gate/subjects/python/function_worker.hpp"
#include "results/text.hpp"
#include "support/digest.hpp"
#include "support/errors.hpp"

namespace attncheck::cli {
namespace {

namespace fs = std::filesystem;

bool is_tensor_file(const RunCommand& command) {
  return command.input && extension_of(*command.input) != ".json";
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

std::vector<TestCase> select_tests(const RunCommand& command,
                                   const std::optional<ProblemFile>& file,
                                   const Capabilities& subject) {
  const Selection& selection = command.selection;
  if (!command.input) {
    return make_test_cases(
        select_cases(selection.suite, subject, selection.globs, command.problem.profile),
        command.seed);
  }
  std::vector<TestCase> tests =
      file ? std::vector{make_test_case(*file)}
           : make_test_cases(read_description(*command.input, subject), command.seed);
  if (file) {
    Setup& setup = tests[0].setup;
    // A file asks for no gradient that the subject does not give.
    setup.problem.bias_gradient &= subject.has(Feature::bias_gradient);
    setup.problem.sink_gradient &= subject.has(Feature::sink_gradient);
    // The layout in memory is the subject's affair, not the file's.
    setup.placement = fit(setup, subject).placement;
  }
  keep_matching(tests, selection.globs);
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
  words.insert(words.end(), {"--seed", std::to_string(command.seed), "--device",
                             device == DeviceKind::cuda ? "cuda" : "emulator"});
  if (command.architecture) words.insert(words.end(), {"--arch", *command.architecture});
  if (const Index rows = command.problem.file.rows; rows != 0) {
    words.insert(words.end(), {"--rows", std::to_string(rows)});
  }
  for (const std::string& rule : command.accept) words.insert(words.end(), {"--accept", rule});
  if (!command.settings.sanitize) words.insert(words.end(), {"--sanitizer", "off"});
  if (command.settings.seconds > 0) {
    words.insert(words.end(), {"--timeout", fmt::format("{}", command.settings.seconds)});
  }
  return command_line(words, command.problem.profile);
}

void check_function_options(const Sources& sources) {
  if (!sources.files.empty() || !sources.flags.empty()) {
    throw InputError("--source and --nvcc are not for a Python function");
  }
}

FunctionDevice function_device(const RunCommand& command) {
  if (command.architecture) return {"emulator", *command.architecture};
  if (command.device == DeviceChoice::automatic) return {};
  return {command.device == DeviceChoice::cuda ? "cuda" : "emulator"};
}

void run_into(Report& report, const RunCommand& command, const Reporter& reporter) {
  std::optional<ProblemFile> file;
  if (is_tensor_file(command)) {
    FileOptions options = command.problem.file;
    options.purpose = Purpose::run;
    file = read_problem_file(command.input.value_or(""), options);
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
  } else if (selection.kernel == "fa3") {
    selection.sources.architecture = "sm_90a";
  }
  const std::optional<FunctionName> function = function_named(selection.kernel);
  if (function) check_function_options(selection.sources);
  const fs::path code = function ? function->file : library_for(selection, device);

  std::optional<Checkpoint> checkpoint;
  Run run{.options = {{command.problem.profile, command.seed, command.problem.file.rows,
                       command.settings, command.accept},
                      command.jobs}};
  run.open = [&] {
    if (function) {
      return open_function_worker(*function, function_device(command), command.settings);
    }
    return open_cuda_subject(code, device, selection.sources.architecture,
                             command.settings.seconds);
  };
  run.select = [&](const Capabilities& subject) {
    // By now the library has been loaded, so it is known to be one.
    if (report.shard) report.shard->library = function ? file_digest(code) : library_digest(code);
    return select_tests(command, file, subject);
  };
  run.replay = [&](const std::string& id) { return replay(command, id, report.device.kind); };
  run.started = [&](const Report& start) {
    // Every job gets the kind of device that the first one found.
    device = start.device.kind == DeviceKind::cuda ? DeviceChoice::cuda : DeviceChoice::emulator;
    checkpoint.emplace(start, reporter);
  };
  run.options.judged = [&](std::size_t n, const CaseResult& result) {
    checkpoint->update(n, result);
  };
  run.options.progress = show_progress;
  run.options.diagnose = command.diagnose;
  run.options.search_seconds = command.search_seconds;
  if (const OutputFolder* folder = reporter.folder()) run.options.failures = folder->failures();
  carry_out(run, report);
}

}  // namespace

fs::path library_for(const Selection& selection, DeviceChoice device) {
  if (function_named(selection.kernel)) {
    throw InputError("only `run` and `list` take a Python function");
  }
  Sources sources = selection.sources;
  if (const std::string kind = extension_of(selection.kernel);
      kind == ".cu" || kind == ".cpp" || kind == ".cc") {
    sources.files.insert(sources.files.begin(), selection.kernel);
    if (device != DeviceChoice::emulator) {
      sources.architecture = gpu_architecture().value_or(sources.architecture);
    }
    return compile(sources);
  }
  if (!sources.files.empty() || !sources.flags.empty()) {
    throw InputError("--source and --nvcc need a --kernel that is a source file");
  }
  const bool is_bundled = selection.kernel == "fa2" || selection.kernel == "fa3";
  return is_bundled ? bundled_kernel(selection.kernel) : fs::path(selection.kernel);
}

Status run(const RunCommand& command) {
  if (command.search_seconds > 0 && (command.shard || command.input)) {
    throw InputError("--search draws its own cases, so it does not go with --shard or --input");
  }
  Report report{.command = "run",
                .subject = command.selection.kernel,
                .profile = command.problem.profile,
                .seed = command.seed};
  report.shard = command.shard;
  report.whole_suite = !command.input && command.selection.globs.empty();
  const Reporter reporter(command.report, report);
  if (const OutputFolder* folder = reporter.folder()) {
    folder->clear_failures(command.input.value_or(""));
  }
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
