// Cases made from a failing one: simpler ones to shrink it, and others to test an explanation on.
#pragma once

#include <functional>
#include <vector>

#include "cases/capabilities.hpp"

namespace attncheck {

/// The simplest case that it can reach, a step at a time, for which `fails` holds. Every case that
/// is tried fits the subject, and at most `budget` are tried.
Case shrink(Case c, const Capabilities& subject, int budget,
            const std::function<bool(const Case&)>& fails);

/// Cases with the options of this one at other lengths: more keys than queries, fewer, and whole
/// tiles. If its Dv is not its D, one in which they are equal is added.
std::vector<Case> at_other_lengths(const Case& c, const Capabilities& subject);

}  // namespace attncheck
