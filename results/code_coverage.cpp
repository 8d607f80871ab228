#include "results/code_coverage.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "results/kernel_names.hpp"

namespace attncheck {
namespace {

constexpr std::size_t kMostEntries = 6;
constexpr std::size_t kMostRanges = 12;

using Lines = std::map<std::uint32_t, std::uint64_t>;
using Texts = std::vector<std::string>;

std::size_t count_run(const Lines& lines) {
  return std::ranges::count_if(lines, [](const auto& entry) { return entry.second > 0; });
}

void cut_short(Texts& texts, std::size_t most) {
  if (texts.size() <= most + 1) return;
  const std::size_t more = texts.size() - most;
  texts.resize(most);
  texts.push_back(fmt::format("and {} more", more));
}

/// Lines that never ran are joined into a range if none between them did.
Texts ranges_not_run(const Lines& lines) {
  Texts ranges;
  const auto has_run = [](const auto& entry) { return entry.second > 0; };
  for (auto first = lines.begin();
       (first = std::find_if_not(first, lines.end(), has_run)) != lines.end();) {
    const auto end = std::find_if(first, lines.end(), has_run);
    const std::uint32_t last = std::prev(end)->first;
    ranges.push_back(last == first->first ? std::to_string(last)
                                          : fmt::format("{}-{}", first->first, last));
    first = end;
  }
  return ranges;
}

std::string totals_of(const CodeCoverage& code) {
  std::size_t launched = 0;
  std::string blocks;
  for (const auto& [digest, kernel] : code.kernels) {
    launched += std::size_t(kernel.launches > 0);
    blocks += kernel.blocks;
  }
  std::size_t lines = 0;
  std::size_t run = 0;
  for (const auto& [file, of_file] : code.lines) {
    lines += of_file.size();
    run += count_run(of_file);
  }
  return fmt::format("Code that ran: {} of {} kernels, and in those {} of {} basic blocks{}",
                     launched, code.kernels.size(), std::ranges::count(blocks, '1'), blocks.size(),
                     lines == 0 ? "; compile with -lineinfo for source lines."
                                : fmt::format(" and {} of {} source lines.", run, lines));
}

/// A record is one line, and a comma ends a function's name.
std::string in_record(std::string text, std::string_view separators) {
  std::ranges::replace_if(
      text, [&](char c) { return separators.find(c) != std::string::npos; }, ';');
  return text;
}

struct Function {
  std::uint32_t line = 0;
  std::uint64_t launches = 0;
};

std::string lcov_record(const std::string& file, const std::map<std::string, Function>& functions,
                        Lines lines) {
  std::string text = fmt::format("SF:{}\n", in_record(file, "\r\n"));
  std::size_t launched = 0;
  for (const auto& [name, function] : functions) {
    text += fmt::format("FN:{0},{1}\nFNDA:{2},{1}\n", function.line, name, function.launches);
    launched += std::size_t(function.launches > 0);
    // A reader drops a function whose line has no count.
    if (!lines.contains(function.line)) lines[function.line] = 0;
    lines[function.line] = std::max(lines[function.line], function.launches);
  }
  text += fmt::format("FNF:{}\nFNH:{}\n", functions.size(), launched);
  for (const auto& [line, launches] : lines) text += fmt::format("DA:{},{}\n", line, launches);
  return text + fmt::format("LF:{}\nLH:{}\nend_of_record\n", lines.size(), count_run(lines));
}

}  // namespace

bool CodeCoverage::add(const CodeCoverage& other) {
  bool is_new = false;
  for (const auto& [digest, theirs] : other.kernels) {
    KernelCode& own = kernels.try_emplace(digest, KernelCode{theirs.name, theirs.file, theirs.line})
                          .first->second;
    own.launches += theirs.launches;
    own.blocks.resize(std::max(own.blocks.size(), theirs.blocks.size()), '0');
    for (std::size_t n = 0; n < theirs.blocks.size(); ++n) {
      if (theirs.blocks[n] != '1' || own.blocks[n] == '1') continue;
      own.blocks[n] = '1';
      is_new = true;
    }
  }
  for (const auto& [file, theirs] : other.lines) {
    Lines& own = lines[file];
    for (const auto& [line, launches] : theirs) own[line] += launches;
  }
  return is_new;
}

std::vector<std::string> summarise(const CodeCoverage& code, bool all) {
  if (code.kernels.empty()) return {};
  Texts files;
  for (const auto& [file, lines] : code.lines) {
    Texts ranges = ranges_not_run(lines);
    if (!all) cut_short(ranges, kMostRanges);
    if (!ranges.empty()) files.push_back(fmt::format("{}: {}", file, fmt::join(ranges, ", ")));
  }
  std::set<std::string> names;
  for (const auto& [digest, kernel] : code.kernels) {
    if (kernel.launches == 0) names.insert(all ? kernel.name : short_name(kernel.name));
  }
  Texts idle(names.begin(), names.end());

  Texts summary{totals_of(code)};
  for (const auto& [heading, list] : {std::pair("never run", &files), {"never launched", &idle}}) {
    if (!all) cut_short(*list, kMostEntries);
    for (const std::string& entry : *list) summary.push_back(fmt::format("{}: {}", heading, entry));
  }
  return summary;
}

std::string lcov_text(const CodeCoverage& code) {
  std::map<std::string, std::map<std::string, Function>> files;
  for (const auto& [file, lines] : code.lines) files[file];
  for (const auto& [digest, kernel] : code.kernels) {
    if (kernel.file.empty() || kernel.line == 0) continue;
    Function& function = files[kernel.file][in_record(kernel.name, ",\r\n")];
    function = {kernel.line, function.launches + kernel.launches};
  }
  std::string text;
  for (const auto& [file, functions] : files) {
    const auto lines = code.lines.find(file);
    text += lcov_record(file, functions, lines == code.lines.end() ? Lines{} : lines->second);
  }
  return text;
}

}  // namespace attncheck
