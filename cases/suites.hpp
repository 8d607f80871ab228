#pragma once

#include <string>
#include <vector>

#include "cases/families.hpp"
#include "oracle/profile.hpp"

namespace attncheck {

/// A suite's cases, each made to fit the subject.
std::vector<Case> make_suite(Suite suite, const Capabilities& subject);

/// The cases that `--case` options ask for: those of the suite that match a glob, and any that is
/// given by its whole id. Throws InputError if one of them selects nothing.
std::vector<Case> select_cases(Suite suite, const Capabilities& subject,
                               const std::vector<std::string>& globs,
                               Profile profile = Profile::strict);

/// Selects by globs and ids from any list of cases. `what` names that list in a message.
std::vector<Case> select_from(std::vector<Case> all, const std::vector<std::string>& globs,
                              std::string_view what);

}  // namespace attncheck
