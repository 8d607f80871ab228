#include "gpu/emulator/decode/symbols.hpp"

#include <algorithm>
#include <charconv>
#include <ranges>

#include "gpu/emulator/errors.hpp"

namespace ptxemu {
namespace {

// The device's own limit for a thread.
constexpr std::size_t kMaxLocalBytes = std::size_t{512} * 1024;

using Place = const ThreadPlace&;

const std::map<std::string_view, u32 (*)(Place)>& special_registers() {
  static const std::map<std::string_view, u32 (*)(Place)> kTable{
      {"%tid.x", [](Place p) { return p.tid.x; }},
      {"%tid.y", [](Place p) { return p.tid.y; }},
      {"%tid.z", [](Place p) { return p.tid.z; }},
      {"%ntid.x", [](Place p) { return p.ntid.x; }},
      {"%ntid.y", [](Place p) { return p.ntid.y; }},
      {"%ntid.z", [](Place p) { return p.ntid.z; }},
      {"%ctaid.x", [](Place p) { return p.ctaid.x; }},
      {"%ctaid.y", [](Place p) { return p.ctaid.y; }},
      {"%ctaid.z", [](Place p) { return p.ctaid.z; }},
      {"%nctaid.x", [](Place p) { return p.nctaid.x; }},
      {"%nctaid.y", [](Place p) { return p.nctaid.y; }},
      {"%nctaid.z", [](Place p) { return p.nctaid.z; }},
      {"%clusterid.x", [](Place p) { return p.ctaid.x / p.cluster.x; }},
      {"%clusterid.y", [](Place p) { return p.ctaid.y / p.cluster.y; }},
      {"%clusterid.z", [](Place p) { return p.ctaid.z / p.cluster.z; }},
      {"%nclusterid.x", [](Place p) { return p.nctaid.x / p.cluster.x; }},
      {"%nclusterid.y", [](Place p) { return p.nctaid.y / p.cluster.y; }},
      {"%nclusterid.z", [](Place p) { return p.nctaid.z / p.cluster.z; }},
      {"%cluster_ctaid.x", [](Place p) { return p.ctaid.x % p.cluster.x; }},
      {"%cluster_ctaid.y", [](Place p) { return p.ctaid.y % p.cluster.y; }},
      {"%cluster_ctaid.z", [](Place p) { return p.ctaid.z % p.cluster.z; }},
      {"%cluster_nctaid.x", [](Place p) { return p.cluster.x; }},
      {"%cluster_nctaid.y", [](Place p) { return p.cluster.y; }},
      {"%cluster_nctaid.z", [](Place p) { return p.cluster.z; }},
      {"%cluster_ctarank", [](Place p) { return p.rank; }},
      {"%cluster_nctarank", [](Place p) { return u32(p.cluster.count()); }},
      {"%is_explicit_cluster", [](Place p) { return u32(p.is_explicit_cluster); }},
      {"%laneid", [](Place p) { return p.lane; }},
      {"%warpid", [](Place p) { return p.warp; }},
      {"%lanemask_eq", [](Place p) { return 1U << p.lane; }},
      {"%lanemask_lt", [](Place p) { return (1U << p.lane) - 1; }},
      {"%lanemask_le", [](Place p) { return (2U << p.lane) - 1; }},
      {"%lanemask_gt", [](Place p) { return ~((2U << p.lane) - 1); }},
      {"%lanemask_ge", [](Place p) { return ~((1U << p.lane) - 1); }},
      {"%dynamic_smem_size", [](Place p) { return p.dynamic_shared_bytes; }},
      {"WARP_SZ", [](Place) { return u32{kLanes}; }},
  };
  return kTable;
}

std::size_t align_up(std::size_t offset, std::size_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

/// Takes room for a variable at the top of a space, and returns its offset.
std::size_t push(std::size_t& top, const Variable& variable) {
  const std::size_t offset = align_up(top, variable.alignment);
  top = offset + variable.bytes;
  return offset;
}

}  // namespace

void Symbols::open_scope(bool of_function) {
  Scope& scope = scopes_.emplace_back();
  scope.of_function = of_function;
  scope.local_top = local_top_;
}

void Symbols::close_scope() {
  local_top_ = scopes_.back().local_top;
  scopes_.pop_back();
}

Symbol Symbols::new_register(Type type) {
  const Symbol symbol{.bytes = bytes_of(type), .slot = program_.slots};
  program_.slots += words_of(type);
  if (type == Type::pred) predicates_.push_back(symbol.slot);
  return symbol;
}

Symbol Symbols::place_shared(const Variable& variable) {
  const auto [place, fresh] = shared_.try_emplace(variable.name.data());
  if (fresh) {
    place->second = {.space = Space::shared, .dynamic = variable.bytes == 0};
    if (place->second.dynamic) {
      dynamic_alignment_ = std::max(dynamic_alignment_, variable.alignment);
    } else {
      place->second.address = push(program_.static_shared_bytes, variable);
    }
  }
  return place->second;
}

void Symbols::declare(const Variable& variable) {
  if (variable.space == Space::reg && variable.count > 0) {
    scopes_.back().numbered[variable.name] = variable;
  } else if (variable.space == Space::reg) {
    bind(variable.name, new_register(variable.type));
  } else if (variable.space == Space::shared) {
    bind(variable.name, place_shared(variable));
  } else if (variable.space == Space::local || variable.space == Space::param) {
    // The arguments of a call live on the thread's stack, like its local variables.
    bind(variable.name, {.space = Space::local, .address = push(local_top_, variable)});
    program_.local_bytes = std::max(program_.local_bytes, local_top_);
    if (local_top_ > kMaxLocalBytes) throw Unmodelled("more than 512 KiB of local memory");
  } else {
    throw Unmodelled("the global variable {} is declared inside a function", variable.name);
  }
}

void Symbols::declare_kernel_parameter(const Variable& variable) {
  const std::size_t offset = push(program_.parameter_bytes, variable);
  program_.parameters.push_back({offset, variable.bytes});
  bind(variable.name, {.space = Space::param, .address = offset});
}

std::optional<Symbol> Symbols::find_in(Scope& scope, std::string_view name) {
  if (const auto known = scope.symbols.find(name); known != scope.symbols.end()) {
    return known->second;
  }
  const std::size_t stem = name.find_last_not_of("0123456789") + 1;
  const auto family = scope.numbered.find(name.substr(0, stem));
  std::size_t number = 0;
  if (family == scope.numbered.end() ||
      std::from_chars(name.begin() + stem, name.end(), number).ec != std::errc{} ||
      number >= family->second.count) {
    return std::nullopt;
  }
  return scope.symbols[name] = new_register(family->second.type);
}

Symbol Symbols::find_outside(std::string_view name) {
  if (const auto special = special_registers().find(name); special != special_registers().end()) {
    const Symbol symbol = new_register(Type::u32);
    program_.specials.push_back({symbol.slot, special->second});
    return symbol;
  }
  const auto variable = module_.syntax().variables.find(name);
  if (variable == module_.syntax().variables.end()) throw Unmodelled("{}", name);
  if (variable->second.space == Space::shared) return place_shared(variable->second);
  return {.space = Space::global, .address = module_.address_of(name)};
}

Symbol Symbols::find(std::string_view name) {
  for (Scope& scope : std::views::reverse(scopes_)) {
    if (const auto symbol = find_in(scope, name)) return *symbol;
    if (scope.of_function) break;
  }
  if (const auto known = outer_.find(name); known != outer_.end()) return known->second;
  const Symbol symbol = find_outside(name);
  return outer_[name] = symbol;
}

const LabelInfo& Symbols::find_label(std::string_view name) const {
  for (const Scope& scope : std::views::reverse(scopes_)) {
    if (const auto label = scope.labels.find(name); label != scope.labels.end()) {
      return label->second;
    }
    if (scope.of_function) break;
  }
  throw Unmodelled("no label {}", name);
}

Slot Symbols::constant(u32 value) {
  const auto [known, fresh] = constants_.try_emplace(value, program_.slots);
  if (fresh) program_.constants.push_back({new_slot(), value});
  return known->second;
}

Slot Symbols::address_constant(const Symbol& symbol, u64 offset) {
  if (!symbol.dynamic) return constant(static_cast<u32>(symbol.address + offset));
  dynamic_constants_.push_back(program_.constants.size());
  program_.constants.push_back({new_slot(), static_cast<u32>(offset)});
  return program_.constants.back().slot;
}

void Symbols::finish() {
  program_.dynamic_shared_offset = align_up(program_.static_shared_bytes, dynamic_alignment_);
  for (const std::size_t index : dynamic_constants_) {
    program_.constants[index].value += static_cast<u32>(program_.dynamic_shared_offset);
  }
}

}  // namespace ptxemu
