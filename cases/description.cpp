#include "cases/description.hpp"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "cases/files/arrays.hpp"
#include "cases/patterns.hpp"
#include "support/errors.hpp"
#include "support/names.hpp"

namespace attncheck {
namespace {

using Json = nlohmann::json;

// A description is a few lines.
constexpr std::size_t kMaxBytes = 1 << 20;

/// Hands out the fields of an object, and refuses any that nobody asked for.
class Fields {
 public:
  explicit Fields(Json object) : object_(std::move(object)) {
    if (!object_.is_object()) throw InputError("a shape description must be a JSON object");
  }

  template <class T>
  std::optional<T> take(const std::string& name) {
    known_.push_back(name);
    if (!object_.contains(name)) return std::nullopt;
    T result = convert<T>(name, object_[name]);
    object_.erase(name);
    return result;
  }

  /// One value, or a list of them.
  template <class T>
  std::vector<T> take_list(const std::string& name) {
    const std::optional<Json> value = take<Json>(name);
    if (!value) return {};
    if (value->is_array() && value->empty()) throw InputError("'{}' is an empty list", name);
    std::vector<T> list;
    for (const Json& item : value->is_array() ? *value : Json::array({*value})) {
      list.push_back(convert<T>(name, item));
    }
    return list;
  }

  void finish() const {
    if (object_.empty()) return;
    throw InputError("the shape description has an unknown field '{}'; the fields are {}",
                     object_.begin().key(), fmt::join(known_, ", "));
  }

 private:
  template <class T>
  static T convert(const std::string& name, const Json& value) {
    const auto require = [&](bool met, std::string_view what) {
      if (!met) throw InputError("'{}' must be {}", name, what);
    };
    if constexpr (std::is_same_v<T, Index>) {
      require(value.is_number() && std::abs(value.get<double>()) <= INT32_MAX &&
                  value == value.get<Index>(),
              "a whole number below 2^31");
    }
    if constexpr (std::is_same_v<T, double>) require(value.is_number(), "a number");
    if constexpr (std::is_same_v<T, bool>) require(value.is_boolean(), "true or false");
    if constexpr (std::is_same_v<T, std::string>) require(value.is_string(), "a string");
    return value.get<T>();
  }

  Json object_;
  std::vector<std::string> known_;
};

void read_sizes(Fields& fields, Problem& p) {
  p.cu_seqlens_q = fields.take_list<Index>("cu_seqlens_q");
  p.cu_seqlens_k = fields.take_list<Index>("cu_seqlens_k");
  const auto length = [&](const std::string& name, const std::vector<Index>& offsets) {
    const std::optional<Index> given = fields.take<Index>(name);
    if (!given && offsets.empty()) throw InputError("the shape description needs '{}'", name);
    return given ? *given : offsets.back();
  };
  p.queries = length("queries", p.cu_seqlens_q);
  p.keys = length("keys", p.cu_seqlens_k);
  const Index head_size = length("head_size", {});
  set_head_size(p, {head_size, fields.take<Index>("value_size").value_or(head_size)});
  p.seqused_k = fields.take_list<Index>("seqused_k");
  p.batch = fields.take<Index>("batch").value_or(
      p.packed() ? 1 : std::max<Index>(std::ssize(p.seqused_k), 1));
  p.heads = fields.take<Index>("heads").value_or(1);
  p.kv_heads = fields.take<Index>("kv_heads").value_or(p.heads);
}

// Each of these leaves the value as it is if the field is absent.

template <class T>
void read_value(Fields& fields, const std::string& name, T& value) {
  value = fields.take<T>(name).value_or(value);
}

void read_value(Fields& fields, const std::string& name, Causal& mask) {
  const std::string text = fields.take<std::string>(name).value_or(std::string(name_of(mask)));
  const std::optional<Causal> found = find_named(text, kCausals);
  if (!found) throw InputError("'{}' must be none, bottom-right or top-left, not '{}'", name, text);
  mask = *found;
}

void read_value(Fields& fields, const std::string& name, Window& window) {
  const std::vector<Index> sides = fields.take_list<Index>(name);
  if (sides.empty()) return;
  if (sides.size() != 2) throw InputError("'{}' must be [left, right]", name);
  window = {sides[0], sides[1]};
}

void read_options(Fields& fields, Case& c, const Capabilities& subject) {
  Problem& p = c.problem;
  validate(p);  // the sizes, before any memory is taken for ALiBi's slopes
  p.scale = subject.fixed_scale.value_or(p.scale);
  for (const Option& option : all_options()) {
    OptionValue value = option.field.get(p);
    std::visit([&](auto& to) { read_value(fields, std::string(option.name), to); }, value);
    option.field.set(p, value);
  }

  for (const auto& [name, axes] : {std::pair{"mask", &p.mask}, std::pair{"bias", &p.bias}}) {
    if (const auto letters = fields.take<std::string>(name)) *axes = score_axes_named(*letters);
  }
  c.hide = fields.take<std::string>("hide").value_or("");

  const std::string layout =
      fields.take<std::string>("layout").value_or(std::string(name_of(subject.layouts.front())));
  if (layout != "bshd" && layout != "bhsd" && layout != "strided") {
    throw InputError("'layout' must be bshd, bhsd or strided, not '{}'", layout);
  }
  apply_token(c, layout);
}

Json parse(const std::filesystem::path& path) {
  const std::string text = read_file(path, kMaxBytes);
  try {
    return Json::parse(text, refuse_deep_nesting<Json>);
  } catch (const Json::exception& error) {
    throw InputError("{} is not valid JSON: {}", path.string(), error.what());
  }
}

}  // namespace

std::vector<Case> read_description(const std::filesystem::path& path, const Capabilities& subject) {
  Fields fields(parse(path));
  Case c;
  c.family = "shape";
  read_sizes(fields, c.problem);
  read_options(fields, c, subject);

  std::vector<Types> types;
  for (const std::string& name : fields.take_list<std::string>("dtype")) {
    const std::optional<DType> dtype = find_named(name, kKernelTypes);
    if (!dtype) throw InputError("'dtype' must be fp16, bf16, fp32, e4m3 or e5m2, not '{}'", name);
    types.push_back({*dtype});
  }
  if (types.empty()) types = types_of(subject);
  std::vector<std::string> patterns = fields.take_list<std::string>("pattern");
  const bool patterns_are_given = !patterns.empty();
  if (patterns.empty()) patterns = {"normal", "low-scores"};
  fields.finish();

  std::vector<Case> cases;
  for (const Types& type : types) {
    for (const std::string& pattern : patterns) {
      set_types(c.problem, type, subject);
      c.pattern = pattern;
      if (type.quantised() && !patterns_are_given) c.pattern = pattern_for_fp8(c);
      validate(c);
      cases.push_back(c);
    }
  }
  return cases;
}

}  // namespace attncheck
