#include <fmt/core.h>

#include "cases/patterns.hpp"
#include "cases/suites.hpp"
#include "gate/cli/commands.hpp"

namespace attncheck::cli {

Status list(const ListCommand& command) {
  if (command.patterns) {
    for (const Pattern& pattern : all_patterns()) {
      fmt::print("{:<18}{}\n", pattern.name, pattern.description);
    }
    return Status::pass;
  }
  // The bundled kernel takes everything, so its cases can be listed in a build that lacks it.
  const Selection& selection = command.selection;
  const Capabilities capabilities =
      selection.kernel == "fa2"
          ? all_capabilities()
          : open_cuda_subject(library_for(selection), DeviceChoice::emulator)->info().capabilities;
  for (const Case& c :
       select_cases(selection.suite, capabilities, selection.globs, command.profile)) {
    fmt::print("{}\n", c.id());
  }
  return Status::pass;
}

}  // namespace attncheck::cli
