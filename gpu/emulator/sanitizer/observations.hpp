// What the sanitizer has seen, over one or more launches.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ptxemu {

/// One thread at one instruction.
struct Site {
  std::string action;  // "read", "waits"
  std::string kernel;
  std::array<std::uint32_t, 3> block{};
  std::array<std::uint32_t, 3> thread{};
  std::string source;  // "a.cuh:7 < b.cu:40", innermost first; empty without line information
  int ptx_line = 0;
  std::string instruction;

  /// Says which thread it is and where, without the action.
  [[nodiscard]] std::string text() const;
};

enum class HazardKind : std::uint8_t {
  memory,
  race,
  synchronisation,
  /// No fault by itself: kernels read garbage and then mask it.
  uninitialised,
};

/// Something that lets the kernel run on, though its results cannot be trusted.
struct Hazard {
  HazardKind kind = HazardKind::memory;
  std::string message;
  std::vector<Site> sites;  // the earlier one first
};

struct KernelCounts {
  std::uint64_t launches = 0;
  std::map<std::string, std::uint64_t> instructions;    // issued by warps, in each class
  std::uint64_t sectors = 0;                            // of 32 bytes, in global memory
  std::uint64_t fewest_sectors = 0;                     // that could hold each instruction's bytes
  std::map<std::string, std::uint64_t> bank_conflicts;  // extra passes, by the line that has them
};

struct KernelCode {
  std::string name;
  std::string file;  // where it starts; empty without line information
  std::uint32_t line = 0;
  std::uint64_t launches = 0;
  std::string blocks;  // '1' for each basic block that ran, and '0' for each other
};

struct Observations {
  std::vector<Hazard> hazards;                  // the first few of each kind
  std::map<std::string, KernelCounts> kernels;  // by readable name
  std::map<std::string, KernelCode> code;       // by a digest of the kernel's PTX
  /// For each source file, the lines that launched kernels have code for, and the launches that ran
  /// each.
  std::map<std::string, std::map<std::uint32_t, std::uint64_t>> lines;
};

/// Observations as text, to pass between processes. The reader throws std::exception on any other
/// text.
std::string to_text(const Observations& observations);
Observations observations_from(std::string_view text);

}  // namespace ptxemu
