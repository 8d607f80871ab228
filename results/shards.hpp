// Cuts a selection of cases into parts for separate machines, and joins their reports.
#pragma once

#include "results/report.hpp"

namespace attncheck {

/// Whether the shard runs the nth case of the selection. Neighbours cost about the same, so they
/// are dealt out in turn.
inline bool holds(const Shard& shard, Index n) {
  return n % shard.count == shard.index - 1;
}

struct ReportFile {
  std::string path;
  Report report;
};

/// The report of the whole run, without any comparison with a baseline. One whole report is
/// returned as it is. Throws InputError unless these are all the shards of one run, each once.
Report merge_shards(std::vector<ReportFile> files);

}  // namespace attncheck
