// The reader of report.json, and everything that `attncheck report` then does with what it read.
#pragma once

#include <string>
#include <string_view>

namespace attncheck::fuzz {

/// Returns whether the text was read. Throws if what was read cannot be written and read again.
bool feed_report(std::string_view text);

/// A report that has every optional part.
std::string report_seed();

}  // namespace attncheck::fuzz
