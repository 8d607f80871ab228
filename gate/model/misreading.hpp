// The faults by which a kernel computes rightly, but on other inputs than it was given: it reads
// the wrong page, the wrong head's mask, or no descale. Private to the model.
#pragma once

#include <optional>

#include "gate/model/faults.hpp"
#include "gate/model/method.hpp"
#include "oracle/call_tensors.hpp"

namespace attncheck::model {

/// A problem and its inputs, as a kernel takes them to be.
struct Reading {
  Problem problem;
  Inputs inputs;
};

/// Gives nothing if the fault is of another sort. The problem must have the fault's feature.
std::optional<Reading> misread(Fault fault, const Method& method, const Problem& problem,
                               const Inputs& inputs, Pass pass);

/// The same, for the faults that lie in finding a key in the cache. Returns whether it is one.
bool misread_cache(Fault fault, const Method& method, Reading& reading);

}  // namespace attncheck::model
