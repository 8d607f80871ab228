#include "results/shards.hpp"

#include <fmt/ranges.h>

#include "support/errors.hpp"

namespace attncheck {
namespace {

constexpr Index kMostNamed = 10;

/// What all the shards of a run have in common.
std::map<std::string, std::string> settings_of(const Report& r) {
  const Shard& shard = r.shard.value();
  std::map<std::string, std::string> settings{
      {"kernel", r.subject},
      {"digest of the kernel's code", shard.library},
      {"device", r.device.name},
      {"profile", std::string(name_of(r.profile))},
      {"seed", std::to_string(r.seed)},
      {"suite", r.suite},
      {"sanitizer", r.sanitizer.value_or(false) ? "on" : "off"},
      {"list of accepted findings", fmt::format("{}", fmt::join(r.accept, " "))},
      {"number of shards", std::to_string(shard.count)},
      {"selection of cases", fmt::format("{} cases, digest {}", shard.cases, shard.selection)}};
  for (const auto& [name, version] : r.versions) settings["version of " + name] = version;
  return settings;
}

void check_alone(const ReportFile& file) {
  const Report& report = file.report;
  if (!report.shard) throw InputError("{} is a whole report, not a shard", file.path);
  if (!report.obstacle.empty()) throw InputError("{} did not run: {}", file.path, report.obstacle);
  const Shard& s = *report.shard;
  if (s.index < 1 || s.index > s.count || s.count > s.cases ||
      std::ssize(report.cases) != (s.cases - s.index) / s.count + 1) {
    throw InputError("{} does not hold the cases of shard {}/{}", file.path, s.index, s.count);
  }
}

void check_alike(const ReportFile& first, const ReportFile& other) {
  auto theirs = settings_of(other.report);
  for (const auto& [name, value] : settings_of(first.report)) {
    if (theirs[name] == value) continue;
    throw InputError("these are shards of different runs: the {} is '{}' in {}, and '{}' in {}",
                     name, value, first.path, theirs[name], other.path);
  }
}

void check_complete(const std::vector<ReportFile>& files) {
  std::map<Index, std::string> seen;
  const Index count = files.front().report.shard->count;
  for (const auto& [path, report] : files) {
    if (const auto [at, added] = seen.emplace(report.shard->index, path); !added) {
      throw InputError("shard {}/{} is given twice: {} and {}", at->first, count, at->second, path);
    }
  }
  std::vector<Index> missing;
  for (Index index = 1; index <= count && std::ssize(missing) < kMostNamed; ++index) {
    if (!seen.contains(index)) missing.push_back(index);
  }
  if (missing.empty()) return;
  const Index absent = count - std::ssize(seen);
  throw InputError("{} of {} shards {} missing: {}{}", absent, count, absent == 1 ? "is" : "are",
                   fmt::join(missing, ", "), absent > kMostNamed ? ", ..." : "");
}

}  // namespace

Report merge_shards(std::vector<ReportFile> files) {
  if (files.size() == 1 && !files.front().report.shard) return std::move(files.front().report);
  for (const ReportFile& file : files) {
    check_alone(file);
    check_alike(files.front(), file);
  }
  check_complete(files);
  std::ranges::sort(files, {}, [](const ReportFile& file) { return file.report.shard->index; });

  Report whole = files.front().report;
  const Shard first = whole.shard.value();
  whole.shard.reset();
  whole.baseline.reset();
  whole.cases.clear();
  for (const ReportFile& file : std::span(files).subspan(1)) whole.code.add(file.report.code);
  for (Index n = 0; n < first.cases; ++n) {
    Report& part = files[n % first.count].report;
    whole.interrupted |= part.interrupted;
    whole.cases.push_back(std::move(part.cases[n / first.count]));
  }
  return whole;
}

}  // namespace attncheck
