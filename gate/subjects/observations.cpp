#include "gate/subjects/observations.hpp"

#include <fmt/format.h>

#include <filesystem>

namespace attncheck {
namespace {

Check check_for(ptxemu::HazardKind kind) {
  switch (kind) {
    case ptxemu::HazardKind::race: return Check::race;
    case ptxemu::HazardKind::synchronisation: return Check::synchronisation;
    case ptxemu::HazardKind::uninitialised: return Check::uninitialised;
    default: return Check::memory;
  }
}

/// A file's path from the working folder, if it lies below that. Gives nothing for the headers of
/// the compiler and its libraries, which the user did not write.
std::optional<std::string> own_file(const std::string& file) {
  constexpr std::array kForeign{"/usr/include/",      "-linux/include/",   "/cuda/include/",
                                "/nvidia/cu",         "/triton/language/", "/include/attncheck",
                                "/include/stand_ins/"};
  const auto is_in = [&](const char* folder) { return file.find(folder) != std::string::npos; };
  if (std::ranges::any_of(kForeign, is_in)) return std::nullopt;
  const std::filesystem::path path = std::filesystem::path(file).lexically_normal();
  std::error_code removed;
  const std::string relative = path.lexically_relative(std::filesystem::current_path(removed));
  return relative.empty() || relative.starts_with("..") ? path.string() : relative;
}

CodeCoverage code_in(const ptxemu::Observations& observations) {
  CodeCoverage code;
  for (const auto& [digest, k] : observations.code) {
    code.kernels[digest] = {k.name, own_file(k.file).value_or(""), k.line, k.launches, k.blocks};
  }
  for (const auto& [file, lines] : observations.lines) {
    if (const auto path = own_file(file)) code.add({.lines = {{*path, lines}}});
  }
  return code;
}

}  // namespace

void add_observations(const ptxemu::Observations& observations, std::string_view pass,
                      KernelResult& result) {
  for (const ptxemu::Hazard& hazard : observations.hazards) {
    Finding finding{check_for(hazard.kind), "", 0, fmt::format("{}{}", pass, hazard.message)};
    for (const ptxemu::Site& s : hazard.sites) {
      finding.sites.push_back(
          {s.action, s.kernel, s.block, s.thread, s.source, s.ptx_line, s.instruction});
    }
    (finding.check == Check::uninitialised ? result.garbage_reads : result.findings)
        .push_back(std::move(finding));
  }
  for (const auto& [kernel, c] : observations.kernels) {
    result.counts[kernel] +=
        {c.launches, c.instructions, c.sectors, c.fewest_sectors, c.bank_conflicts};
  }
  result.code.add(code_in(observations));
}

}  // namespace attncheck
