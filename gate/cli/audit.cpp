#include <fmt/format.h>

#include "gate/cli/commands.hpp"
#include "support/atomic_write.hpp"
#include "support/errors.hpp"

namespace attncheck::cli {

Status audit(const AuditCommand& command) {
  AuditOptions options = command.options;
  if (command.atol || command.rtol) {
    options.tolerance = {command.atol.value_or(0), command.rtol.value_or(0)};
    if (options.tolerance->atol < 0 || options.tolerance->rtol < 0) {
      throw InputError("--atol and --rtol cannot be negative");
    }
  }
  options.progress = show_progress;
  if (command.out) create_folder(*command.out);

  Audit result = run_audit(options);
  result.versions["attncheck"] = ATTNCHECK_VERSION;
  const std::string text = format_audit(result);
  fmt::print("{}", text);
  if (command.out) {
    const std::filesystem::path folder = *command.out;
    write_audit_json(result, folder / "audit.json");
    write_atomically(folder / "audit.txt", {text});
  }
  return result.false_alarms().failed == 0 ? Status::pass : Status::fail;
}

}  // namespace attncheck::cli
