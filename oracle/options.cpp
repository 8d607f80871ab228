#include "oracle/options.hpp"

#include <cmath>

#include "support/errors.hpp"

namespace attncheck {
namespace {

struct FeatureInfo {
  Feature feature;
  std::string_view name;
  std::string_view description;
  std::optional<Feature> basis;
};

constexpr auto kFeatures = std::to_array<FeatureInfo>({
    {Feature::lse, "lse", "LSE"},
    {Feature::backward, "backward", "the backward pass"},
    {Feature::unequal_lengths, "unequal_lengths", "unequal lengths"},
    {Feature::grouped_heads, "grouped_heads", "grouped heads"},
    {Feature::any_scale, "any_scale", "any scale"},
    {Feature::window, "window", "windows"},
    {Feature::softcap, "softcap", "softcap"},
    {Feature::alibi, "alibi", "ALiBi"},
    {Feature::varlen, "varlen", "packed batches"},
    {Feature::splits, "splits", "forced splits"},
    {Feature::deterministic, "deterministic", "deterministic gradients"},
    {Feature::strides, "strides", "arbitrary strides"},
    {Feature::value_size, "value_size", "Dv unlike D"},
    {Feature::chunks, "chunks", "chunks"},
    {Feature::boolean_mask, "boolean_mask", "boolean masks"},
    {Feature::bias, "bias", "biases"},
    {Feature::bias_gradient, "bias_gradient", "dBias", Feature::bias},
    {Feature::sinks, "sinks", "sinks"},
    {Feature::sink_gradient, "sink_gradient", "dSinks", Feature::sinks},
    {Feature::dropout, "dropout", "dropout"},
    {Feature::descales, "descales", "descales"},
    {Feature::used_lengths, "used_lengths", "used lengths"},
    {Feature::paged, "paged", "pages", Feature::used_lengths},
    {Feature::left_padding, "left_padding", "left padding", Feature::used_lengths},
    {Feature::cache_slots, "cache_slots", "cache slots", Feature::used_lengths},
    {Feature::append, "append", "appending", Feature::used_lengths},
    {Feature::merge, "merge", "merging"},
});

const FeatureInfo& info_of(Feature feature) {
  return *std::ranges::find(kFeatures, feature, &FeatureInfo::feature);
}

/// An option that is one member of Problem, or of a member, and whose neutral value is its default.
template <auto... Path>
constexpr OptionField member() {
  using Type = std::remove_reference_t<decltype((std::declval<Problem&>().*....*Path))>;
  return {[](const Problem& p) -> OptionValue { return (p.*....*Path); },
          [](Problem& p, const OptionValue& value) { (p.*....*Path) = std::get<Type>(value); },
          [](const Problem&) -> OptionValue { return (Problem{}.*....*Path); }};
}

constexpr OptionField kScale{
    member<&Problem::scale>().get, member<&Problem::scale>().set,
    [](const Problem& p) -> OptionValue { return default_scale(p.head_size); }};

// As an option, ALiBi is on or off. A user's own slopes come as a tensor.
constexpr OptionField kAlibi{
    [](const Problem& p) -> OptionValue { return !p.alibi_slopes.empty(); },
    [](Problem& p, const OptionValue& on) {
      if (!std::get<bool>(on)) {
        p.alibi_slopes.clear();
      } else if (p.alibi_slopes.empty()) {
        p.alibi_slopes = standard_slopes(p);
      }
    },
    [](const Problem&) -> OptionValue { return false; }};

// Kernels take their options as float32 and int32.
bool fits_float(double x) {
  return std::isfinite(round_to(DType::fp32, x));
}

void validate_window(const Problem& p) {
  for (const Index side : {p.window.left, p.window.right}) {
    if (side < -1 || side > INT32_MAX) {
      throw InputError("a side of the window is {}; it must be 0 to 2^31 - 1, or -1 for no limit",
                       side);
    }
  }
}

void validate_scale(const Problem& p) {
  if (!fits_float(p.scale)) throw InputError("the scale must be a finite float32, not {}", p.scale);
}

void validate_softcap(const Problem& p) {
  if (!fits_float(p.softcap) || (p.softcap != 0 && p.softcap < 0x1p-126)) {
    throw InputError("the softcap must be a positive float32, or 0 for none, not {}", p.softcap);
  }
}

void validate_slopes(const Problem& p) {
  const Index slopes = std::ssize(p.alibi_slopes);
  if (slopes != 0 && slopes != p.heads && slopes != p.sequences() * p.heads) {
    throw InputError("alibi_slopes has {} values, for {} sequences of {} heads", slopes,
                     p.sequences(), p.heads);
  }
  if (!std::ranges::all_of(p.alibi_slopes, fits_float)) {
    throw InputError("alibi_slopes has a value that is not a finite float32");
  }
}

void validate_splits(const Problem& p) {
  constexpr Index kMost = 1024;  // each split costs a float32 copy of the output
  if (p.splits < 0 || p.splits > kMost) {
    throw InputError("{} splits were asked for, and the limit is {}", p.splits, kMost);
  }
}

void validate_chunk(const Problem& p) {
  if (p.chunk < 0 || p.chunk > INT32_MAX) {
    throw InputError("a chunk must have 1 to 2^31 - 1 keys, or 0 for none, not {}", p.chunk);
  }
}

void validate_dropout(const Problem& p) {
  // Written so that NaN fails it, and a rate that is 1 as a float32.
  const bool is_rate = p.dropout >= 0 && round_to(DType::fp32, p.dropout) < 1;
  if (!is_rate) throw InputError("the dropout rate must be in [0, 1), not {}", p.dropout);
}

void validate_page(const Problem& p) {
  if (p.cache.page < 0 || p.cache.page > kMaxElements) {
    throw InputError("a page must have 1 to {} rows, not {}", kMaxElements, p.cache.page);
  }
}

/// An option that is on or off.
template <auto... Path>
constexpr Option toggle(std::string_view name, std::string_view token,
                        std::optional<Feature> feature, int drop_order) {
  return {.name = name,
          .token = token,
          .feature = feature,
          .drop_order = drop_order,
          .field = member<Path...>()};
}

// A case's inputs are seeded by its id, so these keep their order, and new rows go at the end.
constexpr auto kOptions = std::to_array<Option>({
    // A subject declares each mask that it takes, and the token of a mask is "br" or "tl".
    {.name = "causal",
     .keyword = "causal",
     .drop_order = 6,
     .field = member<&Problem::causal>(),
     .flag_help = "Mask [none]"},
    {.name = "window",
     .token = "w",
     .keyword = "window_size",
     .feature = Feature::window,
     .drop_order = 5,
     .field = member<&Problem::window>(),
     .validate = validate_window,
     .flag_help = "Inclusive; -1 for no limit"},
    {.name = "scale",
     .token = "scale",
     .keyword = "softmax_scale",
     .feature = Feature::any_scale,
     .drop_order = 7,
     .field = kScale,
     .validate = validate_scale,
     .flag_help = "Softmax scale [1/sqrt(head size)]"},
    {.name = "softcap",
     .token = "cap",
     .keyword = "softcap",
     .feature = Feature::softcap,
     .drop_order = 4,
     .field = member<&Problem::softcap>(),
     .validate = validate_softcap,
     .flag_help = "Scores become X tanh(score / X)"},
    {.name = "alibi",
     .token = "alibi",
     .keyword = "alibi_slopes",
     .feature = Feature::alibi,
     .drop_order = 3,
     .field = kAlibi,
     .validate = validate_slopes},
    {.name = "splits",
     .token = "split",
     .feature = Feature::splits,
     .drop_order = 1,
     .field = member<&Problem::splits>(),
     .validate = validate_splits},
    {.name = "deterministic",
     .token = "det",
     .keyword = "deterministic",
     .feature = Feature::deterministic,
     .drop_order = 2,
     .field = member<&Problem::deterministic>()},
    {.name = "chunk",
     .token = "chunk",
     .keyword = "attention_chunk",
     .feature = Feature::chunks,
     .drop_order = 5,
     .field = member<&Problem::chunk>(),
     .validate = validate_chunk,
     .flag_help = "A query sees only its own chunk of so many keys"},
    {.name = "dropout",
     .token = "drop",
     .keyword = "dropout_p",
     .feature = Feature::dropout,
     .drop_order = 0,
     .field = member<&Problem::dropout>(),
     .validate = validate_dropout,
     .flag_help = "The rate at which the tensor 'keep' was drawn"},
    toggle<&Problem::bias_gradient>("bias_gradient", "dbias", Feature::bias_gradient, 0),
    toggle<&Problem::sinks>("sinks", "sinks", Feature::sinks, 3),
    toggle<&Problem::sink_gradient>("sink_gradient", "dsinks", Feature::sink_gradient, 0),
    toggle<&Problem::descales>("descales", "descale", Feature::descales, 8),
    toggle<&Problem::scalar_descales>("scalar_descales", "scalar", Feature::descales, 9),
    {.name = "page_size",
     .token = "page",
     .feature = Feature::paged,
     .drop_order = 2,
     .field = member<&Problem::cache, &Cache::page>(),
     .validate = validate_page},
    toggle<&Problem::cache, &Cache::shared_pages>("shared_pages", "shared", Feature::paged, 0),
    toggle<&Problem::cache, &Cache::left_padding>("left_padding", "leftpad", Feature::left_padding,
                                                  1),
    toggle<&Problem::cache, &Cache::slots>("cache_slots", "slots", Feature::cache_slots, 1),
    toggle<&Problem::cache, &Cache::append>("append", "append", Feature::append, 1),
    toggle<&Problem::cache, &Cache::evicted>("evicted", "evicted", Feature::used_lengths, 0),
    toggle<&Problem::cache, &Cache::v_in_k>("v_in_k", "vink", {}, 1),
});

}  // namespace

std::vector<Feature> all_features() {
  std::vector<Feature> features(kFeatures.size());
  std::ranges::transform(kFeatures, features.begin(), &FeatureInfo::feature);
  return features;
}

std::string_view name_of(Feature feature) {
  return info_of(feature).name;
}

std::string_view description_of(Feature feature) {
  return info_of(feature).description;
}

std::optional<Feature> basis_of(Feature feature) {
  return info_of(feature).basis;
}

std::span<const Option> all_options() {
  return kOptions;
}

const Option& option_named(std::string_view name) {
  return *std::ranges::find(kOptions, name, &Option::name);
}

void set_options(Problem& problem, const OptionValues& given) {
  for (const Option& option : kOptions) {
    const auto value = given.find(option.name);
    option.field.set(problem, value == given.end() ? option.field.neutral(problem) : value->second);
  }
}

std::vector<double> standard_slopes(const Problem& problem) {
  if (problem.sequences() * problem.heads > kMaxElements / 256) {
    throw InputError("ALiBi for {} sequences of {} heads is past the limit", problem.sequences(),
                     problem.heads);
  }
  std::vector<double> slopes;
  for (Index s = 0; s < problem.sequences(); ++s) {
    for (Index h = 0; h < problem.heads; ++h) {
      const double slope = std::exp2(-8.0 * double(h + 1) / double(problem.heads));
      slopes.push_back(round_to(DType::fp32, slope * (1 + 0.5 * double(s % 3))));
    }
  }
  return slopes;
}

}  // namespace attncheck
