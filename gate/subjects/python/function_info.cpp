#include "gate/subjects/python/function_info.hpp"

#include <bit>
#include <nlohmann/json.hpp>

namespace attncheck {

// The two ends are built together, so enumerations travel as their numbers.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Window, left, right)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HeadSize, qk, v)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Limits, max_queries, max_keys, queries_at_most_keys,
                                   no_empty_rows, head_counts, group_sizes, causal_windows,
                                   left_windows, symmetric_windows, windows, page_sizes,
                                   part_counts, always_paged, always_fp8_cache, scalar_descales,
                                   v_in_k, no_far_strides)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Capabilities, dtypes, head_sizes, layouts, masks, features,
                                   query_multiple, key_multiple, limits, kv_dtypes, assumed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Conventions, lse_base_2, alibi_by_key, finite_cache,
                                   finite_before_window)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceInfo, kind, name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FunctionInfo, name, capabilities, conventions, device, versions,
                                   is_function, caveats, unsure_of_grouped_heads,
                                   unsure_of_value_sizes)

std::string to_text(const FunctionInfo& info) {
  nlohmann::json json = info;
  // JSON has no infinity.
  json["empty_row_lse"] = std::bit_cast<std::uint64_t>(info.conventions.empty_row_lse);
  return json.dump();
}

FunctionInfo function_info_from(std::string_view text) {
  const auto json = nlohmann::json::parse(text);
  auto info = json.get<FunctionInfo>();
  info.conventions.empty_row_lse =
      std::bit_cast<double>(json.at("empty_row_lse").get<std::uint64_t>());
  return info;
}

}  // namespace attncheck
