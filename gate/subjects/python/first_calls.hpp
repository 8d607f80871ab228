// What no signature shows of a Python function is found out by a few tiny calls.
#pragma once

#include <functional>

#include "gate/subjects/python/function_info.hpp"
#include "gate/subjects/python/function_message.hpp"

namespace attncheck {

using FirstCall = std::function<FunctionAnswer(const Setup&, const Inputs&)>;

/// If no page sizes are declared and the function raises on some, limits it to the others. Returns
/// the sizes that it was seen to take.
std::vector<Index> try_page_sizes(FunctionInfo& info, const FirstCall& call);

/// Sets the number of configurations to that of the largest autotuner that a usual call meets.
void count_configurations(FunctionInfo& info, const FirstCall& call);

/// Takes grouped heads from a function that raises on them, and on nothing else.
void try_grouped_heads(FunctionInfo& info, const FirstCall& call);

/// Takes the pairs of head sizes from a function that gives no O of the right shape for them.
void try_value_sizes(FunctionInfo& info, const FirstCall& call);

}  // namespace attncheck
