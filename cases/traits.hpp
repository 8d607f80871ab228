// A trait is something that a subject can declare and a case can exercise: a type, a head size, a
// mask, a feature. Reports know each by its name, such as "bf16" or "head size 64".
#pragma once

#include <set>
#include <string>
#include <vector>

#include "cases/capabilities.hpp"

namespace attncheck {

std::string trait_of(DType type);
std::string trait_of(Causal mask);
std::string trait_of(Feature feature);
std::string trait_of(const Types& types);
std::string head_size_trait(HeadSize size);

/// The traits of a problem that go beyond dense attention, whether or not they make a difference to
/// it. A function that was not declared to take one may turn it down with any exception.
std::set<std::string> declinable_traits_of(const Problem& problem);

/// A forward pass whose inputs need no gradient, which a Python function can tell from training.
inline constexpr const char* kInferenceTrait = "inference";

/// Everything that the subject declares, and that could change a result within its limits.
std::vector<std::string> declared_traits(const Capabilities& subject);

/// The traits that make a difference to this case, so that a kernel which ignored one would be
/// wrong. A window that hides no key is not among them. Nor are LSE and the gradients, which
/// only the outputs can show.
std::set<std::string> traits_of(const Case& c);

/// Fitting may take from a case the very thing that its family is named for.
bool has_property_of_family(const Case& c);

}  // namespace attncheck
