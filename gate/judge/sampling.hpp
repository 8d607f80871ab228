// --rows: judges some of the query rows, where all of them would take too long.
#pragma once

#include "cases/conventions.hpp"
#include "gate/judge/truth.hpp"
#include "results/report.hpp"

namespace attncheck {

/// The smallest sample: enough rows for both ends, and both sides of the first and last edge of
/// each size of tile.
inline constexpr Index kLeastSampledRows = 32;

/// Chooses the rows to judge: the ends and the edges of the first and last tiles, and then the ends
/// of packed sequences, other edges and rows at random.
std::vector<Index> choose_rows(const Problem& problem, Index count, std::uint64_t seed);

/// The problem of `count` chosen rows. Gives nothing if `count` is 0, or would leave out no row.
std::optional<Problem> choose_sample(const Problem& problem, Index count, std::uint64_t seed);

/// What is judged of the outputs: the sampled rows of O, LSE and dQ. All of the rest is searched
/// for NaN, which adds a finding.
Outputs take_sample(const Problem& whole, const Problem& sample, const Conventions& conventions,
                    const Outputs& outputs, std::vector<Finding>& findings);

/// After the verdict: a pass becomes undecided if the whole `outputs` hold an infinity, and a note
/// names the outputs that were not judged. `usage` is that of the whole problem.
void qualify_sampled(const Problem& whole, const Usage& usage, const Conventions& conventions,
                     const Outputs& outputs, CaseResult& result);

}  // namespace attncheck
