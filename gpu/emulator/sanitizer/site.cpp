#include "gpu/emulator/sanitizer/site.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "gpu/emulator/names.hpp"

namespace ptxemu {
namespace {

// Library code is inlined dozens deep, and the outermost lines are the user's own.
constexpr std::size_t kMostLines = 6;

}  // namespace

std::string source_of(const Program& program, u32 pc) {
  std::vector<std::string> lines;
  for (u32 at = program.origins[pc].source; at != kNoSource; at = program.sources[at].caller) {
    const SourceLine& source = program.sources[at];
    if (source.line == 0) continue;
    std::string line =
        fmt::format("{}:{}", source.file.substr(source.file.rfind('/') + 1), source.line);
    // Where a helper is inlined into itself, .loc does not say which of the two is meant.
    if (std::ranges::count(lines, line) == 0) lines.push_back(std::move(line));
  }
  if (lines.size() > kMostLines) {
    lines.erase(lines.begin() + 2, lines.end() - (kMostLines - 2));
    lines[1] = "...";
  }
  return fmt::format("{}", fmt::join(lines, " < "));
}

std::string line_of(const Program& program, u32 pc) {
  const std::string source = source_of(program, pc);
  return source.empty() ? fmt::format("PTX line {}", program.origins[pc].line) : source;
}

Site site_of(const Program& program, u32 pc, const Dim3& block, const Dim3& thread) {
  const Origin& origin = program.origins[pc];
  return {.kernel = readable_name(program.name),
          .block = {block.x, block.y, block.z},
          .thread = {thread.x, thread.y, thread.z},
          .source = source_of(program, pc),
          .ptx_line = origin.line,
          .instruction = std::string(origin.mnemonic)};
}

std::string Site::text() const {
  return fmt::format("in {}, block ({}), thread ({}), at {}{}PTX line {} ({})", kernel,
                     fmt::join(block, ","), fmt::join(thread, ","), source,
                     source.empty() ? "" : ", ", ptx_line, instruction);
}

}  // namespace ptxemu
