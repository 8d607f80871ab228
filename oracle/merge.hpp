// The merge of partial results, as a problem of attention. Each query of each head becomes a head
// with one query of zeros, and each part a key whose bias is the part's LSE and whose value is the
// part's O. Softmax then weighs the parts as the merge must, so the oracle and the judge serve
// both.
#pragma once

#include "oracle/problem.hpp"

namespace attncheck {

/// The merge of `sizes.keys` parts, for the batch entries, heads and queries of `sizes`.
inline Problem as_merge(Problem sizes) {
  sizes.merged_queries = sizes.queries;
  sizes.heads = sizes.kv_heads = sizes.heads * sizes.queries;
  sizes.queries = 1;
  sizes.bias = {.batch = true, .head = true, .key = true};
  return sizes;
}

/// The inverse of as_merge(): the sizes that the kernel sees. Any other problem stays as it is.
inline Problem as_called(Problem problem) {
  if (!problem.is_merge()) return problem;
  problem.queries = problem.merged_queries;
  problem.heads = problem.kv_heads = problem.heads / problem.merged_queries;
  problem.merged_queries = 0;
  problem.bias.reset();
  return problem;
}

}  // namespace attncheck
