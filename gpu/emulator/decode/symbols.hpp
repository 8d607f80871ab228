// What the names in a kernel stand for.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

#include "gpu/emulator/module.hpp"

namespace ptxemu {

struct Symbol {
  Space space = Space::reg;
  int bytes = 0;         // of a register
  Slot slot = 0;         // a register's first word, which the others follow
  u64 address = 0;       // of a variable, within its space
  bool dynamic = false;  // dynamic shared memory, whose address is known last
};

struct LabelInfo {
  u32 id = 0;
  std::vector<Term> targets;
};

class Symbols {
 public:
  Symbols(Module& module, Program& program) : module_(module), program_(program) {}

  /// A function's scope hides those of its callers.
  void open_scope(bool of_function);
  void close_scope();

  void declare(const Variable& variable);
  void declare_kernel_parameter(const Variable& variable);
  void bind(std::string_view name, const Symbol& symbol) { scopes_.back().symbols[name] = symbol; }
  void declare_label(const Label& label, u32 id) {
    scopes_.back().labels[label.name] = {id, label.targets};
  }

  /// Each throws Unmodelled for an unknown name.
  Symbol find(std::string_view name);
  [[nodiscard]] const LabelInfo& find_label(std::string_view name) const;

  Slot new_slot() { return program_.slots++; }
  Slot constant(u32 value);
  Slot carry_flag() { return carry_flag_ == kNoSlot ? carry_flag_ = new_slot() : carry_flag_; }

  /// The slots of the predicate registers, in order.
  [[nodiscard]] const std::vector<Slot>& predicates() const { return predicates_; }

  /// A constant that holds the low word of a variable's address plus an offset.
  Slot address_constant(const Symbol& symbol, u64 offset);

  /// Places dynamic shared memory after the static, aligned only as far as it was declared to be.
  void finish();

 private:
  struct Scope {
    bool of_function = false;
    std::size_t local_top = 0;  // the thread's stack before this scope
    std::unordered_map<std::string_view, Symbol> symbols;
    std::unordered_map<std::string_view, Variable> numbered;  // %r<8>
    std::unordered_map<std::string_view, LabelInfo> labels;
  };

  Symbol new_register(Type type);
  Symbol place_shared(const Variable& variable);
  std::optional<Symbol> find_in(Scope& scope, std::string_view name);
  Symbol find_outside(std::string_view name);

  Module& module_;
  Program& program_;
  std::deque<Scope> scopes_;
  std::size_t local_top_ = 0;
  std::unordered_map<std::string_view, Symbol> outer_;  // special registers and module variables
  std::map<const char*, Symbol> shared_;  // by declaration: every call of a function shares them
  std::unordered_map<u32, Slot> constants_;
  std::vector<Slot> predicates_;
  Slot carry_flag_ = kNoSlot;
  std::vector<std::size_t> dynamic_constants_;  // indices into the program's constants
  std::size_t dynamic_alignment_ = 1;  // the largest declared, since all dynamic arrays coincide
};

}  // namespace ptxemu
