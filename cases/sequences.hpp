// Changes the sequences of a problem, whether its batch is plain, packed or has used lengths.
#pragma once

#include "oracle/problem.hpp"

namespace attncheck {

struct Lengths {
  Index queries = 0;
  Index keys = 0;  // that are used
};

/// The most queries and the most keys that a sequence has.
Lengths longest_lengths(const Problem& problem);

/// Gives the longest sequences these lengths, and keeps the others in proportion.
void set_longest_lengths(Problem& problem, Lengths longest);

/// Keeps the first sequences, or adds some. Those are shorter where the batch allows it.
void set_sequence_count(Problem& problem, Index count);

void set_packed(Problem& problem, bool packed);

void set_used_lengths(Problem& problem, bool used);

}  // namespace attncheck
