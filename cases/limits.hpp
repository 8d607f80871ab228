// The preconditions of a kernel that is made for some problems only, such as a decode kernel.
#pragma once

#include <vector>

#include "oracle/problem.hpp"

namespace attncheck {

/// What a subject that lists no page sizes is given, where a case names none.
inline constexpr std::array<Index, 5> kUsualPageSizes{16, 1, 64, 48, 256};

/// The default of each member is no limit.
struct Limits {
  Index max_queries = 0;  // in one sequence
  Index max_keys = 0;
  bool queries_at_most_keys = false;
  bool no_empty_rows = false;      // every query sees a key
  std::vector<Index> head_counts;  // of Q
  std::vector<Index> group_sizes;  // heads of Q for each head of K and V

  bool causal_windows = false;     // a window comes only with a causal mask
  bool left_windows = false;       // a window has no limit on the right
  bool symmetric_windows = false;  // a window is as long on the left as on the right
  std::vector<Window> windows;     // the only ones that it takes

  std::vector<Index> page_sizes;
  std::vector<Index> part_counts;  // of a merge
  bool always_paged = false;
  bool always_fp8_cache = false;  // K and V are FP8, or have one of kv_dtypes
  bool scalar_descales = false;   // one value serves all sequences and heads
  bool v_in_k = false;            // V is always the first channels of K
  bool dropout_without_softcap = false;

  bool no_far_strides = false;  // no tensor spans 2^31 elements

  [[nodiscard]] bool allows_heads(Index heads, Index group) const;
};

/// Throws InputError if a limit is out of range, or if no problem could keep them all.
void validate(const Limits& limits);

/// Whether some query of a sequence sees no key.
bool has_empty_rows(const Problem& problem);

/// Gives the problem the allowed head count and group size that are nearest to its own.
void fit_heads(Problem& problem, const Limits& limits, bool takes_grouped_heads);

/// The allowed window that is nearest to this one.
Window fit_window(Window window, const Limits& limits);

/// Makes a problem that is not packed long enough for its window to hide some keys.
void lengthen_past_window(Problem& problem);

}  // namespace attncheck
