// From verify()'s options to what the core knows of a function.

#include "cases/traits.hpp"
#include "python/native/binding.hpp"

namespace attncheck::python {
namespace {

using Names = std::vector<std::string>;
using Sizes = std::optional<std::vector<Index>>;

// Suites grow with these.
constexpr Index kMaxSize = 4096;

Index checked(const char* what, Index value, Index most = kMaxSize) {
  if (value < 1 || value > most) throw InputError("{} must be 1 to {}, not {}", what, most, value);
  return value;
}

void read_windows(const nb::dict& options, Limits& limits) {
  if (options["windows"].is_none()) return;
  for (const nb::handle item : options["windows"]) {
    std::string word;
    std::pair<Index, Index> sides;
    if (nb::try_cast(item, word) && (word == "causal" || word == "left" || word == "symmetric")) {
      limits.causal_windows |= word == "causal";
      limits.left_windows |= word == "left";
      limits.symmetric_windows |= word == "symmetric";
    } else if (nb::try_cast(item, sides)) {
      limits.windows.push_back({sides.first, sides.second});
    } else {
      throw InputError(
          "windows takes 'causal', 'left', 'symmetric' and pairs (left, right), not {}",
          nb::repr(item).c_str());
    }
  }
}

Limits limits_in(const nb::dict& options) {
  const auto longest = [&](const char* name) {
    const auto length = entry<std::optional<Index>>(options, name);
    return length ? checked(name, *length, INT32_MAX) : 0;
  };
  const auto list = [&](const char* name) {
    const auto sizes = entry<Sizes>(options, name);
    if (sizes && sizes->empty()) throw InputError("{} cannot be empty", name);
    return sizes.value_or(std::vector<Index>{});
  };
  Limits limits{.max_queries = longest("max_queries"),
                .max_keys = longest("max_keys"),
                .queries_at_most_keys = entry<bool>(options, "queries_at_most_keys"),
                .no_empty_rows = entry<bool>(options, "no_empty_rows"),
                .head_counts = list("head_counts"),
                .group_sizes = list("group_sizes"),
                .no_far_strides = true};
  read_windows(options, limits);
  return limits;
}

Capabilities capabilities_in(const nb::dict& options) {
  Capabilities c{.layouts = {Layout::bshd}, .limits = limits_in(options)};
  // What the user asked for, by the names of options, features and masks.
  const auto asked = entry<Names>(options, "asked");
  const auto assume = [&](const std::string& name, std::string trait) {
    if (std::ranges::count(asked, name) == 0) c.assumed.insert(std::move(trait));
  };
  for (const std::string& name : entry<Names>(options, "dtypes")) {
    assume("dtypes", trait_of(c.dtypes.emplace_back(choose("a dtype", name, kKernelTypes))));
  }
  for (const std::string& name : entry<Names>(options, "masks")) {
    assume(name, trait_of(c.masks.emplace_back(choose("a mask", name, kCausals))));
  }
  for (const std::string& name : entry<Names>(options, "features")) {
    assume(name, trait_of(c.features.emplace_back(choose("a feature", name, all_features()))));
  }
  c.head_sizes = entry<Sizes>(options, "head_sizes").value_or(all_capabilities().head_sizes);
  for (const Index size : c.head_sizes) {
    assume("head_sizes", head_size_trait(checked("a head size", size)));
  }
  c.query_multiple = c.key_multiple =
      checked("length_multiple", entry<Index>(options, "length_multiple"));
  if (c.dtypes.empty() || c.head_sizes.empty()) {
    throw InputError("dtypes and head_sizes cannot be empty");
  }
  reconcile_with_limits(c);
  return c;
}

}  // namespace

FunctionInfo function_in(const nb::dict& options) {
  const auto [kind, device] = entry<std::pair<std::string, std::string>>(options, "device");
  return {{.name = entry<std::string>(options, "name"),
           .capabilities = capabilities_in(options),
           .conventions = conventions_in(options),
           .device = {kind == "cuda" ? DeviceKind::cuda : DeviceKind::cpu, device},
           .versions = entry<std::map<std::string, std::string>>(options, "versions"),
           .is_function = true,
           .caveats = entry<Names>(options, "caveats")},
          entry<bool>(options, "unsure_of_grouped_heads")};
}

}  // namespace attncheck::python
