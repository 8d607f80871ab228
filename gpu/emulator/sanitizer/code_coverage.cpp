#include "gpu/emulator/sanitizer/code_coverage.hpp"

#include <fmt/format.h>

#include <sstream>

#include "gpu/emulator/decode/data_flow.hpp"
#include "gpu/emulator/names.hpp"

namespace ptxemu {
namespace {

KernelCode& entry_for(std::string_view name, u64 digest, Observations& observations) {
  KernelCode& code = observations.code[fmt::format("{:016x}", digest)];
  if (code.name.empty()) code.name = readable_name(name);
  return code;
}

enum class Use : u8 { none, missed, ran };

/// A line that calls an inlined function has run if any of that function has.
std::vector<Use> uses_of_sources(const Program& program, const std::vector<bool>& ran) {
  std::vector<Use> uses(program.sources.size());
  for (std::size_t pc = 0; pc < ran.size(); ++pc) {
    const Use use = ran[pc] ? Use::ran : Use::missed;
    for (u32 at = program.origins[pc].source; at != kNoSource && uses[at] < use;
         at = program.sources[at].caller) {
      uses[at] = use;
    }
  }
  return uses;
}

void add_lines(const Program& program, const std::vector<bool>& ran, Observations& observations) {
  const std::vector<Use> uses = uses_of_sources(program, ran);
  std::map<std::string_view, std::map<u32, bool>> files;
  for (std::size_t at = 0; at < uses.size(); ++at) {
    const SourceLine& source = program.sources[at];
    if (uses[at] == Use::none || source.line == 0) continue;
    files[source.file][source.line] |= uses[at] == Use::ran;
  }
  for (const auto& [file, lines] : files) {
    auto& launches = observations.lines[std::string(file)];
    for (const auto& [line, has_run] : lines) launches[line] += u64(has_run);
  }
}

/// The first .loc of a kernel is its own first line.
void find_start(const ModuleSyntax& syntax, std::string_view body, KernelCode& code) {
  constexpr std::size_t kLongestDirective = 40;
  const std::size_t at = std::min(body.find(".loc\t"), body.find(".loc "));
  if (at == std::string_view::npos) return;
  std::istringstream words(std::string(body.substr(at, kLongestDirective)));
  std::string directive;
  u32 file = 0;
  words >> directive >> file >> code.line;
  if (syntax.files.contains(file)) code.file = syntax.files.at(file);
}

}  // namespace

void add_launch(const Program& program, const std::vector<bool>& ran, Observations& observations) {
  KernelCode& code = entry_for(program.name, program.digest, observations);
  ++code.launches;
  if (!program.sources.empty()) {
    code.file = program.sources.front().file;
    code.line = program.sources.front().line;
  }
  const std::vector<u32> blocks = basic_blocks(program);
  code.blocks.resize(blocks.back() + 1, '0');
  for (std::size_t pc = 0; pc < ran.size(); ++pc) {
    if (ran[pc]) code.blocks[blocks[pc]] = '1';
  }
  add_lines(program, ran, observations);
}

void add_kernels(const Module& module, Observations& observations) {
  for (const auto& [name, function] : module.syntax().functions) {
    if (!function.is_kernel || function.body.empty()) continue;
    find_start(module.syntax(), function.body, entry_for(name, digest_of(function), observations));
  }
}

}  // namespace ptxemu
