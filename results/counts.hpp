// What the emulator counts for a kernel. Counts are exact for the PTX, and are not times.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace attncheck {

struct KernelCounts {
  using Tally = std::map<std::string, std::uint64_t>;

  std::uint64_t launches = 0;
  Tally instructions;  // issued by warps, in each class
  std::uint64_t sectors = 0;
  std::uint64_t fewest_sectors = 0;
  Tally bank_conflicts;  // by the line that has them

  KernelCounts& operator+=(const KernelCounts& other) {
    launches += other.launches;
    sectors += other.sectors;
    fewest_sectors += other.fewest_sectors;
    for (const auto& [name, n] : other.instructions) instructions[name] += n;
    for (const auto& [line, n] : other.bank_conflicts) bank_conflicts[line] += n;
    return *this;
  }
};

inline std::uint64_t total(const KernelCounts::Tally& tally) {
  std::uint64_t sum = 0;
  for (const auto& entry : tally) sum += entry.second;
  return sum;
}

/// The counts of each kernel, by its name.
using Counts = std::map<std::string, KernelCounts>;

}  // namespace attncheck
