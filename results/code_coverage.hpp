// Which of a subject's code the emulator ran.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace attncheck {

/// One compiled kernel. Triton compiles several of one name.
struct KernelCode {
  std::string name;
  std::string file;  // where it starts; empty without line information
  std::uint32_t line = 0;
  std::uint64_t launches = 0;
  std::string blocks;  // '1' for each basic block that ran, or '0'; empty if it was never launched
};

struct CodeCoverage {
  std::map<std::string, KernelCode> kernels;  // by a digest of their PTX
  /// For each file, the lines that launched kernels have code for, and the launches that ran each.
  std::map<std::string, std::map<std::uint32_t, std::uint64_t>> lines;

  /// Returns whether the other ran a basic block that had not run here.
  bool add(const CodeCoverage& other);
};

/// What never ran, in a few lines for a person. Long lists are cut short unless `all` is set.
std::vector<std::string> summarise(const CodeCoverage& code, bool all);

/// A tracefile, as genhtml and coverage services read it.
std::string lcov_text(const CodeCoverage& code);

}  // namespace attncheck
