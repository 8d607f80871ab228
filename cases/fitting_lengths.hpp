// Makes a problem's lengths fit what a subject declares. Private to cases/. Throughout, `ordered`
// asks for no more queries than keys in any sequence.
#pragma once

#include "cases/capabilities.hpp"

namespace attncheck {

/// The nearest length that is a multiple, and is at most `longest` unless that is 0.
Index fit_length(Index length, Index multiple, Index longest);

void fit_lengths(Index& queries, Index& keys, const Capabilities& subject, bool ordered);

/// An empty side of a sequence stays empty, unless the sides must be equal and the other is not.
void fit_packed_lengths(Problem& p, const Capabilities& subject, bool ordered);

/// The rows that each sequence has room for must fit already.
void fit_used_lengths(Problem& p, const Capabilities& subject, bool ordered);

}  // namespace attncheck
