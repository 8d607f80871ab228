// A Problem as JSON, both ways: the `problem` of a report, and of a message to a worker.
#pragma once

#include "oracle/options.hpp"
#include "results/json.hpp"

namespace attncheck {

/// A report holds only the options that the true values depend on. A worker needs all of them.
enum class WhichOptions : std::uint8_t { of_files, all };

/// The value that one option has in a problem.
Json option_json(const Option& option, const Problem& problem);

/// Leaves out the options that have their neutral values.
Json problem_json(const Problem& problem, WhichOptions which = WhichOptions::of_files);

/// Throws InputError or Json::exception if a field is missing or has the wrong type.
Problem problem_from_json(const Json& json, WhichOptions which = WhichOptions::of_files);

}  // namespace attncheck
