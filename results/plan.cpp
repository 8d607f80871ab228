#include "results/plan.hpp"

#include <fmt/format.h>

#include "results/json.hpp"
#include "results/problem_json.hpp"

namespace attncheck {
namespace {

constexpr const char* kCaveat =
    "These are estimates from the shape and the device's limits. Nothing was timed.";

std::string format_tiles(const Plan& plan) {
  const auto multiprocessors = double(plan.limits.multiprocessors);
  std::string text = "Forward thread blocks, with waves at one block on each multiprocessor\n";
  constexpr const char* kRow = "  {:<15} {:>11} {:>10.2f}{:>13}\n";
  text += fmt::format("  {:<15}{:>12}{:>11}{:>13}\n", "split", "blocks", "waves", "tail waste");
  text += fmt::format(kRow, "by head alone", plan.blocks_by_head(),
                      double(plan.blocks_by_head()) / multiprocessors, "-");
  for (const TilePlan& t : plan.tiles) {
    text += fmt::format(kRow, fmt::format("tile {}", t.tile), t.blocks, t.waves,
                        fmt::format("{:.1f}%", 100 * t.tail_waste));
  }
  return text;
}

std::string format_launches(const Plan& plan) {
  if (plan.launches.empty()) {
    return fmt::format("The bundled kernel is left out: {}\n", plan.why_no_launches);
  }
  constexpr const char* kRow = "  {:>9}{:>9}{:>14}{:>11}  {:<19}{:>9} {:>8}  {}\n";
  std::string text = "The bundled kernel\n";
  text += fmt::format(kRow, "blocks", "threads", "shared bytes", "registers", "blocks/SM (limit)",
                      "occupancy", "waves", "kernel");
  for (const LaunchPlan& p : plan.launches) {
    const KernelLaunch& l = p.launch;
    text += fmt::format(kRow, l.blocks, l.threads, l.shared_bytes,
                        l.registers > 0 ? std::to_string(l.registers) : "unknown",
                        fmt::format("{} ({})", p.resident, p.limited_by),
                        fmt::format("{:.0f}%", 100 * p.occupancy), fmt::format("{:.2f}", p.waves),
                        l.kernel);
  }
  return text + fmt::format("  Splits of the keys: {}. Workspace: {} bytes forward, {} backward.\n",
                            plan.splits, plan.workspace_bytes[0], plan.workspace_bytes[1]);
}

}  // namespace

std::string format_plan(const Plan& plan) {
  const Problem& p = plan.problem;
  return fmt::format(
      "Batch {}, {} heads, {} queries, {} keys, head size {}, {}, on {} with {} "
      "multiprocessors\n{}\n\n{}\n{}\n"
      "Split-K should {}pay: {}.\n\n"
      "If attention is {:g}% of a step and gets {:g} times faster, the step gains at most {:.3g} "
      "times.\n"
      "If attention took no time at all, it would gain {:.3g} times.\n",
      p.batch, p.heads, p.queries, p.keys, p.head_size, name_of(p.dtype), plan.device,
      plan.limits.multiprocessors, kCaveat, format_tiles(plan), format_launches(plan),
      plan.split.pays ? "" : "not ", plan.split.why, 100 * plan.share, plan.speedup,
      plan.step_gain(), plan.step_ceiling());
}

std::string plan_json(const Plan& plan) {
  Json head{{"schema_version", 1},
            {"note", kCaveat},
            {"problem", problem_json(plan.problem)},
            {"device", {{"name", plan.device}, {"multiprocessors", plan.limits.multiprocessors}}},
            {"blocks_by_head", plan.blocks_by_head()},
            {"split_k", {{"pays", plan.split.pays}, {"why", plan.split.why}}},
            {"step",
             {{"share", plan.share},
              {"speedup", plan.speedup},
              {"gain", plan.step_gain()},
              {"ceiling", number(plan.step_ceiling())}}}};
  if (!plan.launches.empty()) {
    head["splits"] = plan.splits;
    head["workspace_bytes"] = {{"forward", plan.workspace_bytes[0]},
                               {"backward", plan.workspace_bytes[1]}};
  }
  Json lists{{"tiles", Json::array()}, {"launches", Json::array()}};
  for (const TilePlan& t : plan.tiles) {
    lists["tiles"].push_back(
        {{"tile", t.tile}, {"blocks", t.blocks}, {"waves", t.waves}, {"tail_waste", t.tail_waste}});
  }
  for (const LaunchPlan& p : plan.launches) {
    const KernelLaunch& l = p.launch;
    lists["launches"].push_back({{"kernel", l.kernel},
                                 {"pass", p.backward ? "backward" : "forward"},
                                 {"blocks", l.blocks},
                                 {"threads", l.threads},
                                 {"shared_bytes", l.shared_bytes},
                                 {"registers", l.registers},
                                 {"blocks_per_multiprocessor", p.resident},
                                 {"limited_by", p.limited_by},
                                 {"occupancy", p.occupancy},
                                 {"waves", p.waves}});
  }
  return text_with_lists(head, lists);
}

}  // namespace attncheck
