// The command line. CLI11 is slow to compile, so this is the only file that includes it.

#include <fmt/format.h>
#include <malloc.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "gate/cli/commands.hpp"
#include "oracle/errors.hpp"
#include "results/text.hpp"

namespace attncheck::cli {
namespace {

template <class T>
using Choices = std::vector<std::pair<std::string, T>>;

template <class T>
Choices<T> by_name(std::initializer_list<T> values) {
  Choices<T> choices;
  for (const T value : values) choices.emplace_back(name_of(value), value);
  return choices;
}

template <class Target, class T>
CLI::Option* add_choice(CLI::App& app, const std::string& flag, Target& target,
                        const Choices<T>& choices, const std::string& help) {
  std::vector<std::string> names;
  for (const auto& choice : choices) names.push_back(choice.first);
  const std::string listed = fmt::format("{}", fmt::join(names, "|"));
  const auto choose = [&target, choices, flag, listed](const std::string& name) {
    const auto found = std::ranges::find(choices, name, &Choices<T>::value_type::first);
    if (found == choices.end()) throw InputError("{} takes {}, not '{}'", flag, listed, name);
    target = found->second;
  };
  return app.add_option_function<std::string>(flag, choose, help)->type_name(listed);
}

/// Stricter than CLI11, which takes -1 as a huge unsigned number and 010 as eight.
template <class T>
T parse_number(std::string_view flag, std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || !std::isfinite(static_cast<double>(value))) {
    throw InputError("'{}' is not a valid, finite value for {}", text, flag);
  }
  return value;
}

template <class T, class Target>
CLI::Option* add_number(CLI::App& app, const std::string& flag, Target& target,
                        const std::string& help) {
  const auto set = [&target, flag](const std::string& text) {
    target = parse_number<T>(flag, text);
  };
  return app.add_option_function<std::string>(flag, set, help)
      ->type_name(std::is_integral_v<T> ? "N" : "X");
}

Window parse_window(std::string_view text) {
  const std::size_t comma = text.find(',');
  if (comma == std::string_view::npos) {
    throw InputError("--window takes LEFT,RIGHT, not '{}'", text);
  }
  return {parse_number<Index>("--window", text.substr(0, comma)),
          parse_number<Index>("--window", text.substr(comma + 1))};
}

/// Puts options under one heading, and keeps their words for the replay command.
void remember(std::initializer_list<CLI::Option*> options, ProblemOptions& problem) {
  for (CLI::Option* option : options) {
    option->group("How to read a tensor file")->each([&problem, option](const std::string& value) {
      problem.words.insert(problem.words.end(), {option->get_name(), value});
    });
  }
}

void add_profile(CLI::App& app, Profile& profile) {
  add_choice(app, "--profile", profile,
             by_name({Profile::strict, Profile::relaxed, Profile::loose, Profile::half}),
             "Where the kernel may round [strict]");
}

void add_problem_options(CLI::App& app, ProblemOptions& problem) {
  FileOptions& file = problem.file;
  const auto set_window = [&file](const std::string& text) { file.window = parse_window(text); };
  remember(
      {add_choice(app, "--layout", file.layout, by_name({Layout::bshd, Layout::bhsd}),
                  "Order of axes [bshd]"),
       add_choice(app, "--causal", file.causal,
                  by_name({Causal::none, Causal::bottom_right, Causal::top_left}), "Mask [none]"),
       add_number<double>(app, "--scale", file.scale, "Softmax scale [1/sqrt(head size)]"),
       app.add_option_function<std::string>("--window", set_window, "Inclusive; -1 for no limit")
           ->type_name("LEFT,RIGHT"),
       add_number<double>(app, "--softcap", file.softcap, "Scores become X tanh(score / X)"),
       add_choice(app, "--dtype", file.dtype, by_name({DType::fp16, DType::bf16, DType::fp32}),
                  "The kernel's type [that of q]")},
      problem);
  add_profile(app, problem.profile);
}

void add_lse_options(CLI::App& app, ProblemOptions& problem) {
  Conventions& c = problem.conventions;
  remember(
      {add_choice(app, "--lse-base", c.lse_base_2, Choices<bool>{{"e", false}, {"2", true}},
                  "Base of LSE [e]"),
       add_choice(app, "--empty-lse", c.empty_row_lse,
                  Choices<double>{{"minus-inf", -HUGE_VAL}, {"inf", HUGE_VAL}, {"0", 0.0}},
                  "LSE of a row that sees no key [minus-inf]"),
       add_choice(app, "--alibi-lse", c.alibi_by_key,
                  Choices<bool>{{"distance", false}, {"key", true}},
                  "Whether causal ALiBi enters LSE as -slope*distance or +slope*key [distance]")},
      problem);
}

CLI::Option* add_selection(CLI::App& app, Selection& selection) {
  app.add_option("--kernel", selection.kernel,
                 "The bundled kernel, a source file or a library [fa2]")
      ->type_name("fa2|FILE.cu|FILE.so");
  app.add_option("--source", selection.sources.files, "Compile this file too; may be repeated")
      ->type_name("FILE");
  app.add_option("--nvcc", selection.sources.flags,
                 "Give nvcc this, as in --nvcc=-DTILE=64; may be repeated")
      ->type_name("FLAG")
      ->allow_extra_args(false);
  app.add_option("--case", selection.globs,
                 "A glob over the suite, or any whole id; may be repeated")
      ->type_name("GLOB");
  return add_choice(app, "--suite", selection.suite,
                    by_name({Suite::smoke, Suite::ci, Suite::full}), "Which cases [smoke]");
}

void add_report_options(CLI::App& app, ReportOptions& report) {
  app.add_option("--out", report.out, "Write report.json here")->type_name("DIR");
  app.add_flag("-v,--verbose", report.verbose, "Show every case");
}

void add_run_options(CLI::App& app, RunCommand& run) {
  CLI::Option* suite = add_selection(app, run.selection);
  add_choice(app, "--device", run.device,
             Choices<DeviceChoice>{{"auto", DeviceChoice::automatic},
                                   {"cuda", DeviceChoice::cuda},
                                   {"emulator", DeviceChoice::emulator}},
             "auto takes a GPU if there is one [auto]");
  Choices<std::string> architectures;
  for (const auto& arch : ptxemu::kArchitectures) architectures.emplace_back(arch.name, arch.name);
  add_choice(app, "--arch", run.architecture, architectures,
             "Emulate this GPU's limits and tensor cores [sm_80]");
  add_choice(app, "--sanitizer", run.sanitize, Choices<bool>{{"on", true}, {"off", false}},
             "The emulator's checks of memory, races and barriers, and its counters [on]");
  app.add_option("--input", run.input, "Run on a tensor file, or on a JSON description of a shape")
      ->type_name("FILE")
      ->excludes(suite);
  add_number<std::uint64_t>(app, "--seed", run.seed, "Changes the values, never the cases [0]");
  add_number<int>(app, "--jobs", run.jobs, "Cases at once [one for each processor]")
      ->check(CLI::Range(1, 1024));
  add_number<double>(app, "--timeout", run.seconds,
                     "Seconds for one pass [30, more for large cases]")
      ->check(CLI::Range(0.001, 1e7));
  app.add_flag_callback(
      "--no-diagnosis", [&run] { run.diagnose = false; },
      "Do not look for the causes of failures, or shrink them");
  add_report_options(app, run.report);
  add_problem_options(app, run.problem);
}

void add_audit_options(CLI::App& app, AuditCommand& audit) {
  AuditOptions& options = audit.options;
  add_choice(app, "--suite", options.suite, by_name({Suite::smoke, Suite::ci, Suite::full}),
             "Which cases [ci]");
  add_choice(app, "--dtype", options.dtype, by_name({DType::fp16, DType::bf16}), "One type [all]");
  add_number<std::uint64_t>(app, "--seed", options.seed, "Changes the values [0]");
  add_number<Index>(app, "--runs", options.runs,
                    "Take further seeds until correct kernels have had this many runs")
      ->check(CLI::Range(1, 100'000'000));
  add_number<double>(app, "--atol", audit.atol, "Audit your own tolerance too: its absolute part");
  add_number<double>(app, "--rtol", audit.rtol, "And its relative part");
  app.add_option("--out", audit.out, "Write audit.json and audit.txt here")->type_name("DIR");
}

Status dispatch(int argc, char** argv) {
  CLI::App app("Judges attention kernels against a high-precision oracle: bug, or rounding?",
               "attncheck");
  app.footer("Exit status: 0 pass, 1 fail, 2 bad usage or input, 3 undecided.");
  app.set_version_flag("--version", "attncheck " ATTNCHECK_VERSION);
  app.require_subcommand(0, 1);
  std::optional<Status> status;
  const auto add_command = [&](const char* name, const char* help, auto function,
                               auto& arguments) -> CLI::App& {
    return *app.add_subcommand(name, help)->callback([&status, function, &arguments] {
      status = function(arguments);
    });
  };

  RunCommand run_command;
  add_run_options(add_command("run", "Run a CUDA kernel and judge it", run, run_command),
                  run_command);

  CheckCommand check_command;
  CLI::App& check_app =
      add_command("check", "Judge the outputs in a tensor file", check, check_command);
  check_app.add_option("FILE", check_command.file, ".safetensors, .npz or a folder of .npy")
      ->required();
  add_report_options(check_app, check_command.report);
  add_problem_options(check_app, check_command.problem);
  add_lse_options(check_app, check_command.problem);

  ReferenceCommand reference_command;
  CLI::App& reference_app =
      add_command("reference", "Write true values and their bounds", reference, reference_command);
  reference_app.add_option("FILE", reference_command.file, "The inputs")->required();
  reference_app
      .add_option("-o,--output", reference_command.output, ".safetensors, .npz or folder/")
      ->required();
  reference_app.add_flag("--exact", reference_command.exact, "Compute the values in 50 digits");
  add_problem_options(reference_app, reference_command.problem);
  add_lse_options(reference_app, reference_command.problem);

  std::optional<std::string> examples_out;
  add_command("examples", "Compute the worked examples", examples, examples_out)
      .add_option("--out", examples_out, "Where the two JSON files go [.]")
      ->type_name("DIR");

  std::uint64_t seed = 0;
  add_number<std::uint64_t>(
      add_command("gradcheck", "Check the oracle's gradients by central differences", gradcheck,
                  seed),
      "--seed", seed, "Changes the values [0]");

  AuditCommand audit_command;
  add_audit_options(
      add_command("audit", "Measure the faults that tolerances catch, and their false alarms",
                  audit, audit_command),
      audit_command);

  ListCommand list_command;
  CLI::App& list_app = add_command("list", "Print the ids of a suite's cases", list, list_command);
  add_selection(list_app, list_command.selection);
  add_profile(list_app, list_command.profile);
  list_app.add_flag("--patterns", list_command.patterns, "Print the value patterns instead");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? Status::pass : Status::bad_usage;
  }
  if (!status) fmt::print(stderr, "{}", app.help());
  return status.value_or(Status::bad_usage);
}

Status complain(const char* message, Status status) {
  std::cerr << "attncheck: " << printable(message) << '\n';
  return status;
}

Status guarded_dispatch(int argc, char** argv) {
  try {
    return dispatch(argc, argv);
  } catch (const InputError& error) {
    return complain(error.what(), Status::bad_usage);
  } catch (const std::filesystem::filesystem_error& error) {
    return complain(error.what(), Status::bad_usage);
  } catch (const std::bad_alloc&) {
    return complain("out of memory", Status::undecided);
  } catch (const std::exception& error) {  // Unavailable, or a defect here: no verdict either way
    return complain(error.what(), Status::undecided);
  }
}

}  // namespace
}  // namespace attncheck::cli

int main(int argc, char** argv) {
  // Each case takes and frees many tensors. Giving them back to the system costs a tenth of a run.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  return static_cast<int>(attncheck::cli::guarded_dispatch(argc, argv));
}
