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
                .page_sizes = list("page_sizes"),
                .part_counts = list("part_counts"),
                .always_paged = entry<bool>(options, "paged_only"),
                .always_fp8_cache = entry<bool>(options, "always_fp8_cache"),
                .scalar_descales = entry<bool>(options, "scalar_descales"),
                .v_in_k = entry<bool>(options, "v_in_k"),
                .no_far_strides = true};
  read_windows(options, limits);
  return limits;
}

/// Those that the user listed, or else the usual ones.
std::vector<HeadSize> head_sizes_in(const nb::dict& options, const Capabilities& subject) {
  std::vector<HeadSize> sizes;
  if (options["head_sizes"].is_none()) {
    sizes = all_capabilities().head_sizes;
    std::erase_if(sizes, [&](HeadSize size) {
      return (!size.is_square() && !subject.has(Feature::value_size)) ||
             (subject.limits.v_in_k && size.v > size.qk);
    });
    return sizes;
  }
  for (const nb::handle item : options["head_sizes"]) {
    std::pair<Index, Index> pair;
    if (nb::try_cast(item, pair.first)) {
      pair.second = pair.first;
    } else if (!nb::try_cast(item, pair)) {
      throw InputError("head_sizes takes whole numbers and pairs (D, Dv), not {}",
                       nb::repr(item).c_str());
    }
    sizes.emplace_back(checked("a head size", pair.first), checked("a head size", pair.second));
  }
  return sizes;
}

template <class Choices>
auto chosen(const nb::dict& options, const char* name, const char* what, const Choices& choices) {
  std::vector<typename Choices::value_type> all;
  for (const std::string& word : entry<Names>(options, name)) {
    all.push_back(choose(what, word, choices));
  }
  return all;
}

/// `asked` has the names of the options, features, masks and types that the user asked for.
void assume_the_rest(const Names& asked, Capabilities& c) {
  const auto is_asked = [&](std::string_view name) { return std::ranges::count(asked, name) > 0; };
  const auto assume = [&](bool was_asked, std::string trait) {
    if (!was_asked) c.assumed.insert(std::move(trait));
  };
  for (const Types& types : types_of(c)) {
    assume(is_asked(types.kv_dtype ? "kv_dtypes" : name_of(types.dtype)), trait_of(types));
  }
  for (const Causal mask : c.masks) assume(is_asked(name_of(mask)), trait_of(mask));
  for (const Feature feature : c.features) assume(is_asked(name_of(feature)), trait_of(feature));
  for (const HeadSize size : c.head_sizes) assume(is_asked("head_sizes"), head_size_trait(size));
}

Capabilities capabilities_in(const nb::dict& options) {
  Capabilities c{.dtypes = chosen(options, "dtypes", "a dtype", kKernelTypes),
                 .layouts = {Layout::bshd},
                 .masks = chosen(options, "masks", "a mask", kCausals),
                 .features = chosen(options, "features", "a feature", all_features()),
                 .limits = limits_in(options),
                 .kv_dtypes = chosen(options, "kv_dtypes", "an entry of kv_dtypes", kKernelTypes)};
  c.head_sizes = head_sizes_in(options, c);
  c.query_multiple = c.key_multiple =
      checked("length_multiple", entry<Index>(options, "length_multiple"));
  if (c.dtypes.empty() || c.head_sizes.empty()) {
    throw InputError("dtypes and head_sizes cannot be empty");
  }
  reconcile_with_limits(c);
  assume_the_rest(entry<Names>(options, "asked"), c);
  return c;
}

Conventions with_cache_conventions(const nb::dict& options) {
  Conventions conventions = conventions_in(options);
  const nb::object finite = options["finite_cache"];
  conventions.finite_before_window = finite.equal(nb::str("window"));
  if (!conventions.finite_before_window && !nb::try_cast(finite, conventions.finite_cache)) {
    throw InputError("finite_cache must be True, False or 'window', not {}",
                     nb::repr(finite).c_str());
  }
  return conventions;
}

}  // namespace

FunctionInfo function_in(const nb::dict& options) {
  const auto [kind, device] = entry<std::pair<std::string, std::string>>(options, "device");
  return {{.name = entry<std::string>(options, "name"),
           .capabilities = capabilities_in(options),
           .conventions = with_cache_conventions(options),
           .device = {choose("a device", kind,
                             std::array{DeviceKind::cpu, DeviceKind::emulator, DeviceKind::cuda}),
                      device},
           .versions = entry<std::map<std::string, std::string>>(options, "versions"),
           .is_function = true,
           .caveats = entry<Names>(options, "caveats")},
          entry<bool>(options, "unsure_of_grouped_heads"),
          entry<bool>(options, "unsure_of_value_sizes")};
}

}  // namespace attncheck::python
