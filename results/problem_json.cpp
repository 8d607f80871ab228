#include "results/problem_json.hpp"

namespace attncheck {
namespace {

template <class T>
Json value_json(T value) {
  return value;
}

Json value_json(Causal mask) {
  return name_of(mask);
}

Json value_json(Window window) {
  return {window.left, window.right};
}

template <class T>
void read_value(const Json& json, T& value) {
  value = json.get<T>();
}

void read_value(const Json& json, Causal& mask) {
  mask = named(json, kCausals.back());
}

void read_value(const Json& json, Window& window) {
  window = {json.at(0), json.at(1)};
}

bool is_among(const Option& option, WhichOptions which) {
  return which == WhichOptions::all || option.describes_files();
}

}  // namespace

Json option_json(const Option& option, const Problem& problem) {
  return std::visit([](auto value) { return value_json(value); }, option.field.get(problem));
}

Json problem_json(const Problem& p, WhichOptions which) {
  // The report's schema requires the scale and the mask, even where they are neutral.
  Json json{{"dtype", name_of(p.dtype)},  {"batch", p.batch},           {"heads", p.heads},
            {"kv_heads", p.kv_heads},     {"queries", p.queries},       {"keys", p.keys},
            {"head_size", p.head_size},   {"value_size", p.value_size}, {"scale", p.scale},
            {"causal", name_of(p.causal)}};
  for (const Option& option : all_options()) {
    if (!is_among(option, which) || !option.is_used(p)) continue;
    json[std::string(option.name)] = option_json(option, p);
  }
  if (!p.alibi_slopes.empty()) json["alibi_slopes"] = p.alibi_slopes;
  if (p.packed()) {
    json["cu_seqlens_q"] = p.cu_seqlens_q;
    json["cu_seqlens_k"] = p.cu_seqlens_k;
  }
  if (p.kv_dtype) json["kv_dtype"] = name_of(*p.kv_dtype);
  if (!p.seqused_q.empty()) json["seqused_q"] = p.seqused_q;
  if (!p.seqused_k.empty()) json["seqused_k"] = p.seqused_k;
  if (p.mask) json["mask"] = name_of(*p.mask);
  if (p.bias) json["bias"] = name_of(*p.bias);
  if (p.is_merge()) json["merged_queries"] = p.merged_queries;
  return json;
}

Problem problem_from_json(const Json& json, WhichOptions which) {
  Problem p{.batch = json.at("batch"),
            .heads = json.at("heads"),
            .kv_heads = json.at("kv_heads"),
            .queries = json.at("queries"),
            .keys = json.at("keys"),
            .head_size = json.at("head_size"),
            .value_size = json.at("value_size"),
            .dtype = named(json.at("dtype"), kKernelTypes.back()),
            .causal = named(json.at("causal"), kCausals.back()),
            .scale = json.at("scale"),
            .alibi_slopes = json.value("alibi_slopes", std::vector<double>{}),
            .cu_seqlens_q = json.value("cu_seqlens_q", std::vector<Index>{}),
            .cu_seqlens_k = json.value("cu_seqlens_k", std::vector<Index>{}),
            .seqused_q = json.value("seqused_q", std::vector<Index>{}),
            .seqused_k = json.value("seqused_k", std::vector<Index>{}),
            .merged_queries = json.value("merged_queries", Index{0})};
  if (json.contains("kv_dtype")) p.kv_dtype = named(json.at("kv_dtype"), kKernelTypes.back());
  if (json.contains("mask")) p.mask = score_axes_named(json.at("mask").get<std::string>());
  if (json.contains("bias")) p.bias = score_axes_named(json.at("bias").get<std::string>());
  for (const Option& option : all_options()) {
    const auto field = json.find(std::string(option.name));
    if (!is_among(option, which) || field == json.end()) continue;
    OptionValue value = option.prototype();
    std::visit([&](auto& to) { read_value(*field, to); }, value);
    option.field.set(p, value);
  }
  return p;
}

}  // namespace attncheck
