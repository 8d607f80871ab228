#include "gpu/emulator/module.hpp"

#include <algorithm>
#include <cstring>

#include "gpu/emulator/decode/passes.hpp"
#include "gpu/emulator/errors.hpp"

namespace ptxemu {

u64 digest_of(const Function& kernel) {
  const std::hash<std::string_view> hash;
  return std::rotl(hash(kernel.name), 1) ^ hash(kernel.body);
}

Module::Module(std::string text, GlobalMemory& memory)
    : text_(std::move(text)), syntax_(parse_module(text_)), memory_(memory) {}

const Program& Module::kernel(std::string_view name, Fusion fusion) {
  const auto function = syntax_.functions.find(name);
  if (function == syntax_.functions.end() || !function->second.is_kernel) {
    throw Unmodelled("the PTX has no kernel named {}", name);
  }
  const std::pair key{function->first, fusion};
  if (const auto known = programs_.find(key); known != programs_.end()) return known->second;

  Program program = decode_kernel(*this, function->second);
  program.digest = digest_of(function->second);
  find_guesses(program);
  find_updates_in_place(program);
  if (fusion == Fusion::fused) fuse_multiplications(program);
  drop_unread_results(program);
  program.can_poll = std::ranges::any_of(program.ops, [](const Op& op) {
    return op.scope != Scope::none && op.dst.size != 0 && op.space <= Space::global;
  });
  reuse_slots(program, find_product_registers(program));
  return programs_.emplace(key, std::move(program)).first->second;
}

// NOLINTNEXTLINE(misc-no-recursion): once for each variable
u64 Module::address_of(std::string_view name) {
  if (const auto known = addresses_.find(name); known != addresses_.end()) return known->second;
  const auto found = syntax_.variables.find(name);
  if (found == syntax_.variables.end()) throw Unmodelled("the PTX has no variable named {}", name);

  const Variable& variable = found->second;
  const auto is_known = [&](const Term& term) {
    const auto target = syntax_.variables.find(term.name);
    return term.name.empty() ||
           (target != syntax_.variables.end() && target->second.space == Space::global);
  };
  if (!std::ranges::all_of(variable.initialiser, is_known)) {
    throw Unmodelled("{} is initialised with an address that is not of global memory", name);
  }
  const u64 address = memory_.allocate(variable.bytes);
  std::byte* data = memory_.find(address, variable.bytes);
  if (data == nullptr) throw Unmodelled("no memory for {}", name);

  addresses_[variable.name] = address;  // its initialiser may lead back to it
  std::memset(data, 0, variable.bytes);
  memory_.mark_written(address, variable.bytes);
  for (const Term& term : variable.initialiser) {
    const u64 value =
        term.value_as(variable.type) + (term.name.empty() ? 0 : address_of(term.name));
    std::memcpy(data, &value, std::min<std::size_t>(bytes_of(variable.type), sizeof value));
    data += bytes_of(variable.type);
  }
  return address;
}

}  // namespace ptxemu
