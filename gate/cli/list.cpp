#include <fmt/format.h>

#include "cases/masks.hpp"
#include "cases/patterns.hpp"
#include "cases/suites.hpp"
#include "gate/cli/commands.hpp"
#include "gate/subjects/python/function_worker.hpp"

namespace attncheck::cli {

namespace {

/// What the bundled kernel declares, so that its cases can be listed in a build that lacks it.
Capabilities bundled_capabilities() {
  Capabilities bundled = all_capabilities();
  for (const Feature feature : {Feature::chunks, Feature::boolean_mask, Feature::left_padding,
                                Feature::cache_slots, Feature::append}) {
    std::erase(bundled.features, feature);
  }
  std::erase_if(bundled.head_sizes,
                [](HeadSize size) { return !size.is_square() && size != HeadSize(192, 128); });
  std::erase(bundled.head_sizes, HeadSize(232));  // a declaration has room for 32
  return bundled;
}

Capabilities capabilities_of(const Selection& selection) {
  if (selection.kernel == "fa2") return bundled_capabilities();
  if (const auto function = function_named(selection.kernel)) {
    return open_function_worker(*function, {}, {})->info().capabilities;
  }
  return open_cuda_subject(library_for(selection, DeviceChoice::emulator), DeviceChoice::emulator)
      ->info()
      .capabilities;
}

}  // namespace

Status list(const ListCommand& command) {
  if (command.patterns) {
    for (const Pattern& pattern : all_patterns()) {
      fmt::print("{:<18}{}\n", pattern.name, pattern.description);
    }
    for (const MaskPattern& pattern : all_mask_patterns()) {
      fmt::print("hide.{:<13}{}\n", pattern.name, pattern.description);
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
