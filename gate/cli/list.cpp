#include <fmt/core.h>

#include "cases/patterns.hpp"
#include "cases/suites.hpp"
#include "gate/cli/commands.hpp"
#include "gate/subjects/python/function_worker.hpp"

namespace attncheck::cli {

namespace {

Capabilities capabilities_of(const Selection& selection) {
  // The bundled kernel takes everything, so its cases can be listed in a build that lacks it.
  if (selection.kernel == "fa2") return all_capabilities();
  if (const auto function = function_named(selection.kernel)) {
    return open_function_worker(*function, "", {})->info().capabilities;
  }
  return open_cuda_subject(library_for(selection), DeviceChoice::emulator)->info().capabilities;
}

}  // namespace

Status list(const ListCommand& command) {
  if (command.patterns) {
    for (const Pattern& pattern : all_patterns()) {
      fmt::print("{:<18}{}\n", pattern.name, pattern.description);
    }
    return Status::pass;
  }
  const Selection& selection = command.selection;
  for (const Case& c : select_cases(selection.suite, capabilities_of(selection), selection.globs,
                                    command.profile)) {
    fmt::print("{}\n", c.id());
  }
  return Status::pass;
}

}  // namespace attncheck::cli
