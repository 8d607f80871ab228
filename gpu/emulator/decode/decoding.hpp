// One instruction on its way to ops. A family's decoder takes the modifiers that it understands,
// in any order, and binds operands to slots. Whatever is left over makes the instruction
// unmodelled, so that no modifier is ever ignored by accident.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "gpu/emulator/decode/builder.hpp"
#include "gpu/emulator/half.hpp"

namespace ptxemu {

/// A handler that computes one result from its sources, each lane apart, with its operands' types.
struct Lanewise {
  Handler run = nullptr;
  Type result = Type::b32;
  std::array<Type, 4> sources{};
  std::size_t arity = 0;
};

/// The slots of one value, low word first.
using Value = SlotList<4>;

class Decoding {
 public:
  Decoding(Builder& builder, const Instruction& instruction);

  [[nodiscard]] std::string_view opcode() const { return opcode_; }

  /// Whether any of these is present. It takes none.
  [[nodiscard]] bool has_any(std::initializer_list<std::string_view> choices) const;
  bool take(std::string_view modifier);
  /// The position in `choices` of the one that is present.
  std::optional<int> take_any(std::initializer_list<std::string_view> choices);
  int take_one(std::initializer_list<std::string_view> choices);
  /// As take_one(), where several may be present: takes the one that the instruction names first.
  int take_next(std::initializer_list<std::string_view> choices);
  /// Takes, and ignores, the modifiers that start in one of these ways.
  void drop(std::initializer_list<std::string_view> prefixes);
  std::optional<Round> take_rounding();
  Space take_space();
  /// The first type that has not been taken.
  Type take_type();
  [[nodiscard]] Type peek_type() const;

  [[nodiscard]] std::size_t operand_count() const { return instruction_.operands.size(); }
  void expect_operands(std::size_t count) const;
  [[nodiscard]] const Operand& operand(std::size_t index) const;
  /// An operand that is one term.
  [[nodiscard]] const Term& term(std::size_t index) const;

  Value source(const Term& term, Type type);
  Value source(std::size_t index, Type type) { return source(term(index), type); }
  /// A register wider than the type is extended after the instruction, as ld and cvt require.
  Value destination(const Term& term, Type type);
  Value destination(std::size_t index, Type type) { return destination(term(index), type); }
  Value temporary(Type type);
  Value constant(u64 value, Type type);

  /// Adds the words of each element of an operand to an op, and returns how many elements it has.
  std::size_t add_sources(Op& op, std::size_t index, Type type);
  std::size_t add_destinations(Op& op, std::size_t index, Type type);
  /// Adds a base address as two sources, and sets the offset and the space that it lies in.
  void add_address(Op& op, std::size_t index, Space space);

  /// The address that an operand starts with, offset and all, in as many words as the type has.
  Value address(std::size_t index, Type type);

  /// Appends an op under the instruction's guard.
  Op& emit(Op op);
  Op& emit(const Lanewise& function, const Value& result, std::initializer_list<Value> sources);
  /// Emits an op for an instruction whose operands have the usual form: d, a, b, ...
  Op& emit(const Lanewise& function);
  /// Computes into a temporary.
  Value compute(const Lanewise& function, std::initializer_list<Value> sources);
  void copy(const Value& to, const Value& from);

  /// For ops that lanes must reach together: lanes whose guard is false branch around them.
  void guard_by_branch();

  void needs_hopper() const { builder_.program.needs_hopper = true; }

  /// Checks that every modifier was taken, and emits what was left for last.
  void finish();

  [[noreturn]] static void reject();
  static void require(bool condition) {
    if (!condition) reject();
  }

  [[nodiscard]] Builder& builder() const { return builder_; }

 private:
  struct Extension {
    Symbol target;
    Type type;
  };

  Op& emit_values(const Lanewise& function, const Value& result, std::span<const Value> sources);

  Builder& builder_;
  const Instruction& instruction_;
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  Slot guard_ = kNoSlot;
  bool guard_negated_ = false;
  std::optional<u32> skip_label_;
  std::vector<Extension> extensions_;
};

}  // namespace ptxemu
