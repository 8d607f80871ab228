#include "gpu/emulator/sanitizer/observations.hpp"

#include <nlohmann/json.hpp>

namespace ptxemu {

// NOLINTBEGIN(misc-use-internal-linkage): the library finds these by argument-dependent lookup
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Site, action, kernel, block, thread, source, ptx_line,
                                   instruction)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Hazard, kind, message, sites)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelCounts, launches, instructions, sectors, fewest_sectors,
                                   bank_conflicts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelCode, name, file, line, launches, blocks)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Observations, hazards, kernels, code, lines)
// NOLINTEND(misc-use-internal-linkage)

std::string to_text(const Observations& observations) {
  return nlohmann::json(observations)
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Observations observations_from(std::string_view text) {
  return nlohmann::json::parse(text).get<Observations>();
}

}  // namespace ptxemu
