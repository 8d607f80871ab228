// What each command is given, and the function that carries it out. dispatch() fills these from the
// command line. A command returns its exit status, or throws InputError or Unavailable.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cases/families.hpp"
#include "cases/files/problem_file.hpp"
#include "gate/subjects/cuda/compile.hpp"
#include "gate/subjects/cuda/cuda_subject.hpp"
#include "gate/tools/audit/audit.hpp"

namespace attncheck::cli {

enum class Status : std::uint8_t { pass, fail, bad_usage, undecided };

/// How to read a tensor file.
struct ProblemOptions {
  FileOptions file;
  Conventions conventions;
  Profile profile = Profile::strict;
  std::vector<std::string> words;  // as they were given, for the replay command
};

struct Selection {
  std::string kernel = "fa2";
  Sources sources;  // besides the kernel
  Suite suite = Suite::smoke;
  std::vector<std::string> globs;
};

struct ReportOptions {
  std::optional<std::string> out;
  std::optional<std::string> baseline;
  bool verbose = false;
};

struct RunCommand {
  Selection selection;
  DeviceChoice device = DeviceChoice::automatic;
  std::optional<std::string> architecture;
  ptxemu::Settings settings;
  bool diagnose = true;
  std::vector<std::string> accept;
  std::optional<std::string> input;
  ProblemOptions problem;
  std::uint64_t seed = 0;
  int jobs = 0;
  double search_seconds = 0;
  std::optional<Shard> shard;
  ReportOptions report;
};

struct CheckCommand {
  std::string file;
  ProblemOptions problem;
  ReportOptions report;
  bool diagnose = true;
};

struct ReportCommand {
  std::vector<std::string> reports;
  ReportOptions report;
};

struct PlanCommand {
  Problem problem{.head_size = 128};
  std::optional<Index> kv_heads;
  std::optional<Index> keys;
  DeviceChoice device = DeviceChoice::automatic;
  const ptxemu::Architecture* architecture = nullptr;  // in place of the device that is present
  double share = 0.4;
  double speedup = 2;
  std::optional<std::string> out;
};

struct BenchCommand {
  Selection selection;
  DeviceChoice device = DeviceChoice::cuda;
  Profile profile = Profile::strict;
  int repeats = 50;
  std::optional<std::string> out;
};

struct ReferenceCommand {
  std::string file;
  std::string output;
  ProblemOptions problem;
  bool exact = false;
};

struct ListCommand {
  Selection selection;
  Profile profile = Profile::strict;
  bool patterns = false;
};

struct AuditCommand {
  AuditOptions options;
  std::optional<double> atol;
  std::optional<double> rtol;
  std::optional<std::string> out;
};

Status dispatch(int argc, char** argv);

Status run(const RunCommand& command);
Status check(const CheckCommand& command);
Status report(const ReportCommand& command);
Status plan(const PlanCommand& command);
Status bench(const BenchCommand& command);
Status reference(const ReferenceCommand& command);
Status examples(const std::optional<std::string>& out);
Status gradcheck(std::uint64_t seed);
Status audit(const AuditCommand& command);
Status list(const ListCommand& command);

/// The library that --kernel names, compiled if need be.
std::filesystem::path library_for(const Selection& selection, DeviceChoice device);

/// A progress bar, if standard error is a terminal.
void show_progress(std::size_t done, std::size_t total, std::string_view what);

}  // namespace attncheck::cli
