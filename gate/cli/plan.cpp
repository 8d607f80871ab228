#include "gate/tools/plan.hpp"

#include <fmt/format.h>

#include "gate/cli/commands.hpp"
#include "results/text.hpp"
#include "support/atomic_write.hpp"
#include "support/errors.hpp"

namespace attncheck::cli {
namespace {

Problem problem_of(const PlanCommand& command) {
  Problem p = command.problem;
  p.kv_heads = command.kv_heads.value_or(p.heads);
  p.keys = command.keys.value_or(p.queries);
  set_head_size(p, p.head_size);
  if (p.heads % p.kv_heads != 0) {
    throw InputError("--heads {} is not a multiple of --kv-heads {}", p.heads, p.kv_heads);
  }
  return p;
}

void add_launches(const DryRun& dry, Plan& plan) {
  const KernelResult& returned = dry.returned;
  if (returned.not_run) {
    plan.why_no_launches = why_unsupported({plan.problem}, dry.info.capabilities)
                               .value_or("it does not take this shape");
    return;
  }
  plan.splits = returned.splits;
  for (const bool backward : {false, true}) {
    const PassMeasurement& pass = returned.passes.at(std::size_t(backward));
    plan.workspace_bytes.at(std::size_t(backward)) = pass.workspace_bytes;
    for (const KernelLaunch& launch : pass.launches) {
      plan.launches.emplace_back(plan_launch(launch, plan.limits)).backward = backward;
    }
  }
}

}  // namespace

Status plan(const PlanCommand& command) {
  // A device that is named is emulated, for the sake of the choices that the launcher makes on it.
  const ptxemu::Architecture& named =
      command.architecture ? *command.architecture : ptxemu::kArchitectures[0];
  const DeviceChoice device = command.architecture ? DeviceChoice::emulator : command.device;
  Plan plan{.problem = problem_of(command),
            .device = std::string(named.product),
            .limits = limits_of(named),
            .share = command.share,
            .speedup = command.speedup};
  try {
    const DryRun dry = dry_run(bundled_kernel("fa2"), device, named.name, {plan.problem});
    if (dry.info.device.kind == DeviceKind::cuda) {
      plan.device = dry.info.device.name;
      plan.limits = dry.info.limits;
    }
    add_launches(dry, plan);
  } catch (const Unavailable&) {
    if (device == DeviceChoice::cuda) throw;
    plan.why_no_launches = "this build is without nvcc";
  }
  plan_tiles(plan);
  fmt::print("{}", printable(format_plan(plan)));
  if (command.out) {
    write_atomically(std::filesystem::path(*command.out) / "plan.json", {plan_json(plan)});
  }
  return Status::pass;
}

}  // namespace attncheck::cli
