// The commands and their options. CLI11 is slow to compile, so no other file includes it.

#include "gate/cli/commands.hpp"
#include "gate/cli/flags.hpp"
#include "gate/judge/sampling.hpp"

namespace attncheck::cli {
namespace {

Window parse_window(std::string_view flag, std::string_view text) {
  const std::size_t comma = text.find(',');
  if (comma == std::string_view::npos) {
    throw InputError("{} takes LEFT,RIGHT, not '{}'", flag, text);
  }
  return {parse_number<Index>(flag, text.substr(0, comma)),
          parse_number<Index>(flag, text.substr(comma + 1))};
}

Shard parse_shard(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash != std::string_view::npos) {
    Shard shard{parse_number<Index>("--shard", text.substr(0, slash)),
                parse_number<Index>("--shard", text.substr(slash + 1))};
    if (1 <= shard.index && shard.index <= shard.count) return shard;
  }
  throw InputError("--shard takes I/N, with I from 1 to N, not '{}'", text);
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
  add_choice(app, "--profile", profile, by_name(kProfiles), "Where the kernel may round [strict]");
}

/// The flag for a row of the table of options.
CLI::Option* add_flag_for(CLI::App& app, const Option& option, OptionValues& given) {
  const std::string flag = fmt::format("--{}", option.name);
  const std::string help(option.flag_help);
  const auto set = [&given, &option](OptionValue value) { given[option.name] = value; };
  const auto add = [&]<class T>(T /*prototype*/) {
    if constexpr (std::is_same_v<T, Causal>) {
      return add_choice_function(app, flag, set, by_name(kCausals), help);
    } else if constexpr (std::is_same_v<T, bool>) {
      return add_choice_function(app, flag, set, on_or_off(), help);
    } else if constexpr (std::is_same_v<T, Window>) {
      const auto parse = [=](const std::string& text) { set(parse_window(flag, text)); };
      return app.add_option_function<std::string>(flag, parse, help)->type_name("LEFT,RIGHT");
    } else {
      return add_number_function<T>(app, flag, set, help);
    }
  };
  return std::visit(add, option.prototype());
}

void add_problem_options(CLI::App& app, ProblemOptions& problem) {
  FileOptions& file = problem.file;
  remember({add_choice(app, "--layout", file.layout, by_name(kLayouts), "Order of axes [bshd]")},
           problem);
  for (const Option& option : all_options()) {
    if (option.describes_files()) remember({add_flag_for(app, option, file.values)}, problem);
  }
  remember({add_choice(app, "--dtype", file.dtype, by_name(kKernelTypes),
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

void add_kernel(CLI::App& app, Selection& selection) {
  app.add_option("--kernel", selection.kernel,
                 "A bundled kernel (fa2, fa3), a source file, a library or a Python function [fa2]")
      ->type_name("fa2|FILE.cu|FILE.so|FILE.py:NAME");
  app.add_option("--source", selection.sources.files, "Compile this file too; may be repeated")
      ->type_name("FILE");
  app.add_option("--nvcc", selection.sources.flags,
                 "Give nvcc this, as in --nvcc=-DTILE=64; may be repeated")
      ->type_name("FLAG")
      ->allow_extra_args(false);
  app.add_option("--case", selection.globs,
                 "A glob over the suite, or any whole id; may be repeated")
      ->type_name("GLOB");
}

void add_device(CLI::App& app, DeviceChoice& device, const std::string& help) {
  add_choice(app, "--device", device,
             Choices<DeviceChoice>{{"auto", DeviceChoice::automatic},
                                   {"cuda", DeviceChoice::cuda},
                                   {"emulator", DeviceChoice::emulator}},
             help);
}

CLI::Option* add_selection(CLI::App& app, Selection& selection) {
  add_kernel(app, selection);
  return add_choice(app, "--suite", selection.suite, by_name(kSuites), "Which cases [smoke]");
}

void add_rows(CLI::App& app, ProblemOptions& problem) {
  add_number<Index>(app, "--rows", problem.file.rows,
                    "Judge this many query rows, and not dK or dV [all]")
      ->check(CLI::Range(kLeastSampledRows, kMaxElements));
}

void add_report_options(CLI::App& app, ReportOptions& report) {
  app.add_option("--out", report.out, "Write report.json, junit.xml and report.html here")
      ->type_name("DIR");
  app.add_option("--baseline", report.baseline, "Fail only on what is worse than in this report")
      ->type_name("REPORT");
  app.add_flag("-v,--verbose", report.verbose, "Show every case");
}

void add_run_options(CLI::App& app, RunCommand& run) {
  CLI::Option* suite = add_selection(app, run.selection);
  add_device(app, run.device, "auto takes a GPU if there is one [auto]");
  Choices<std::string> architectures;
  for (const auto& arch : ptxemu::kArchitectures) architectures.emplace_back(arch.name, arch.name);
  add_choice(app, "--arch", run.architecture, architectures,
             "Emulate this GPU's limits and tensor cores [sm_80]");
  add_choice(app, "--sanitizer", run.settings.sanitize, on_or_off(),
             "The emulator's checks of memory, races and barriers, and its counters [on]");
  app.add_option(
         "--accept", run.accept,
         "Do not fail on this finding of the sanitizer, as in race:mine.cu:42; may be repeated")
      ->type_name("KIND:FILE:LINE");
  app.add_option("--input", run.input, "Run on a tensor file, or on a JSON description of a shape")
      ->type_name("FILE")
      ->excludes(suite);
  add_number<std::uint64_t>(app, "--seed", run.seed, "Changes the values, never the cases [0]");
  add_number<int>(app, "--jobs", run.jobs, "Cases at once [one for each processor]")
      ->check(CLI::Range(1, 1024));
  add_number<double>(app, "--timeout", run.settings.seconds,
                     "Seconds for one pass [30, more for large cases]")
      ->check(CLI::Range(0.001, 1e7));
  add_number<double>(app, "--search", run.search_seconds,
                     "Then draw further cases for this many seconds")
      ->check(CLI::Range(0.0, 1e7))
      ->type_name("SECONDS");
  app.add_flag_callback(
      "--no-diagnosis", [&run] { run.diagnose = false; },
      "Do not look for the causes of failures, or shrink them");
  app.add_option_function<std::string>(
         "--shard", [&run](const std::string& text) { run.shard = parse_shard(text); },
         "Run every Nth case, from the Ith")
      ->type_name("I/N");
  add_rows(app, run.problem);
  add_report_options(app, run.report);
  add_problem_options(app, run.problem);
}

void add_plan_device(CLI::App& app, PlanCommand& plan) {
  const auto choose = [&plan](const std::string& text) {
    const std::string name = CLI::detail::to_lower(text);
    for (const ptxemu::Architecture& arch : ptxemu::kArchitectures) {
      if (name == arch.name || name == CLI::detail::to_lower(std::string(arch.product))) {
        plan.architecture = &arch;
      }
    }
    if (name == "cuda") plan.device = DeviceChoice::cuda;
    if (plan.architecture == nullptr && name != "cuda" && name != "auto") {
      throw InputError("--device takes auto|cuda|a100|a40|h100, not '{}'", text);
    }
  };
  app.add_option_function<std::string>("--device", choose,
                                       "auto takes the GPU that is present, or else an A100 [auto]")
      ->type_name("auto|cuda|a100|a40|h100");
}

void add_plan_options(CLI::App& app, PlanCommand& plan) {
  Problem& p = plan.problem;
  // The product of the three that make a grid stays inside 64 bits.
  const CLI::Range count(1, 1 << 16);
  const CLI::Range length(1, 1 << 30);
  add_number<Index>(app, "--queries,--length", p.queries, "Rows of Q in each sequence")
      ->required()
      ->check(length);
  add_number<Index>(app, "--keys", plan.keys, "[as many as queries]")->check(length);
  add_number<Index>(app, "--batch", p.batch, "[1]")->check(count);
  add_number<Index>(app, "--heads", p.heads, "[1]")->check(count);
  add_number<Index>(app, "--kv-heads", plan.kv_heads, "[as many as heads]")->check(count);
  add_number<Index>(app, "--head-size", p.head_size, "[128]")->check(count);
  add_choice(app, "--dtype", p.dtype, by_name(std::array{DType::fp16, DType::bf16}), "[fp16]");
  add_plan_device(app, plan);
  add_number<double>(app, "--share", plan.share, "Of a step's time, that attention takes [0.4]")
      ->check(CLI::Range(0.0, 0.999));
  add_number<double>(app, "--speedup", plan.speedup, "How many times faster attention gets [2]")
      ->check(CLI::Range(0.001, 1e6));
  app.add_option("--out", plan.out, "Write plan.json here")->type_name("DIR");
}

void add_bench_options(CLI::App& app, BenchCommand& bench) {
  bench.selection.kernel.clear();  // the GPU decides
  add_kernel(app, bench.selection);
  add_device(app, bench.device, "The emulator is refused [cuda]");
  add_profile(app, bench.profile);
  add_number<int>(app, "--repeats", bench.repeats, "Timed runs of each pass [50]")
      ->check(CLI::Range(3, 10'000));
  app.add_option("--out", bench.out, "Write bench.json here")->type_name("DIR");
}

void add_audit_options(CLI::App& app, AuditCommand& audit) {
  AuditOptions& options = audit.options;
  add_choice(app, "--suite", options.suite, by_name(kSuites), "Which cases [ci]");
  add_choice(app, "--dtype", options.dtype, by_name(std::array{DType::fp16, DType::bf16}),
             "One type [all]");
  add_number<std::uint64_t>(app, "--seed", options.seed, "Changes the values [0]");
  add_number<Index>(app, "--runs", options.runs,
                    "Take further seeds until correct kernels have had this many runs")
      ->check(CLI::Range(1, 100'000'000));
  add_number<double>(app, "--atol", audit.atol, "Audit your own tolerance too: its absolute part");
  add_number<double>(app, "--rtol", audit.rtol, "And its relative part");
  app.add_option("--out", audit.out, "Write audit.json and audit.txt here")->type_name("DIR");
}

}  // namespace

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
  add_run_options(add_command("run", "Run a kernel and judge it", run, run_command), run_command);

  CheckCommand check_command;
  CLI::App& check_app =
      add_command("check", "Judge the outputs in a tensor file", check, check_command);
  check_app.add_option("FILE", check_command.file, ".safetensors, .npz or a folder of .npy")
      ->required();
  check_app.add_flag_callback(
      "--no-diagnosis", [&check_command] { check_command.diagnose = false; },
      "Do not look for the cause of a failure, or try other readings of the file");
  add_rows(check_app, check_command.problem);
  add_report_options(check_app, check_command.report);
  add_problem_options(check_app, check_command.problem);
  add_lse_options(check_app, check_command.problem);

  ReportCommand report_command;
  CLI::App& report_app =
      add_command("report", "Merge shards, or show or compare a report", report, report_command);
  report_app.add_option("REPORT", report_command.reports, "Each report.json, or its folder")
      ->required();
  add_report_options(report_app, report_command.report);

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

  PlanCommand plan_command;
  add_plan_options(add_command("plan", "Estimate how a shape fills a GPU", plan, plan_command),
                   plan_command);

  BenchCommand bench_command;
  add_bench_options(add_command("bench", "Time a CUDA kernel on a GPU", bench, bench_command),
                    bench_command);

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

}  // namespace attncheck::cli
