// A problem whose K and V are too large to hold in float64, cut into problems that are not. A slice
// is one sequence and one KV head, with the query heads that read it. No output of the forward pass
// depends on another slice.
#pragma once

#include "cases/files/problem_file.hpp"

namespace attncheck {

/// Whether K and V are large, and are most of the problem.
bool is_worth_slicing(const Problem& problem);

/// As validate(), but only each slice of K and V is held to the limit on elements.
void validate_in_slices(const Problem& problem);

struct Slice {
  Index sequence = 0;
  Index kv_head = 0;
  Position first;  // of its first query, in the whole problem
  Problem problem;
  Inputs inputs;

  /// The slice's share of O and LSE.
  [[nodiscard]] Outputs cut(const Outputs& whole) const;

  /// Copies a tensor that has a row for each of the slice's queries to its place in the whole.
  void paste(const Tensor& part, Tensor& whole) const;
};

class Slices {
 public:
  /// All three must outlive it. The inputs lack K and V.
  Slices(const Problem& problem, const Inputs& inputs, const SavedCache& cache)
      : problem_(problem), inputs_(inputs), cache_(cache) {}

  [[nodiscard]] const Problem& problem() const { return problem_; }

  /// The slice that has this query, which must not lie after the last sequence.
  [[nodiscard]] Slice holding(const Position& query) const;

  /// The first of those with the most pairs of a query and a key.
  [[nodiscard]] Slice largest() const;

  /// Visits each slice that has queries, several at once if their memory is small beside the
  /// saved cache's.
  void for_each(const std::function<void(const Slice&)>& visit) const;

 private:
  [[nodiscard]] Slice read(Index sequence, Index kv_head) const;

  const Problem& problem_;
  const Inputs& inputs_;
  const SavedCache& cache_;
};

}  // namespace attncheck
