#include "gpu/emulator/decode/decoding.hpp"

#include <algorithm>

#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/instructions/lanewise.hpp"

namespace ptxemu {
namespace {

u32 same(u32 a) {
  return a;
}
Pred negate(Pred p) {
  return pred(!is_set(p));
}
s32 sign_word(s32 a) {
  return a >> 31;
}

u32 add32(u32 a, u32 b) {
  return a + b;
}
u64 add64(u64 a, u64 b) {
  return a + b;
}

Value word(Slot slot) {
  return {{slot}, 1};
}

Value words(Slot first, int count) {
  Value value;
  for (int i = 0; i < count; ++i) value.push(first + i);
  return value;
}

template <class List>
void append(List& list, const Value& value) {
  Decoding::require(list.size + value.size <= list.slots.size());
  for (const Slot slot : value) list.push(slot);
}

}  // namespace

Decoding::Decoding(Builder& builder, const Instruction& instruction)
    : builder_(builder), instruction_(instruction) {
  std::string_view rest = instruction.mnemonic;
  opcode_ = rest.substr(0, rest.find('.'));
  rest.remove_prefix(opcode_.size());
  while (!rest.empty()) {
    modifiers_.push_back(rest.substr(1, rest.find('.', 1) - 1));
    rest.remove_prefix(modifiers_.back().size() + 1);
  }
  if (!instruction.guard.name.empty()) {
    const Symbol guard = builder.symbols.find(instruction.guard.name);
    require(guard.space == Space::reg);
    guard_ = guard.slot;
    guard_negated_ = instruction.guard.negated;
  }
}

void Decoding::reject() {
  throw Unmodelled("");
}

bool Decoding::has_any(std::initializer_list<std::string_view> choices) const {
  return std::ranges::find_first_of(modifiers_, choices) != modifiers_.end();
}

bool Decoding::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

std::optional<int> Decoding::take_any(std::initializer_list<std::string_view> choices) {
  int index = 0;
  for (const std::string_view choice : choices) {
    if (take(choice)) return index;
    ++index;
  }
  return std::nullopt;
}

int Decoding::take_one(std::initializer_list<std::string_view> choices) {
  const std::optional<int> index = take_any(choices);
  if (!index) reject();
  return *index;
}

int Decoding::take_next(std::initializer_list<std::string_view> choices) {
  const auto found = std::ranges::find_first_of(modifiers_, choices);
  require(found != modifiers_.end());
  const auto index = std::ranges::find(choices, *found) - choices.begin();
  modifiers_.erase(found);
  return static_cast<int>(index);
}

void Decoding::drop(std::initializer_list<std::string_view> prefixes) {
  for (const std::string_view prefix : prefixes) {
    std::erase_if(modifiers_, [&](std::string_view m) { return m.starts_with(prefix); });
  }
}

std::optional<Round> Decoding::take_rounding() {
  const std::optional<int> index = take_any({"rn", "rz", "rm", "rp"});
  return index ? std::optional(static_cast<Round>(*index)) : std::nullopt;
}

Space Decoding::take_space() {
  if (take_any({"global", "const"})) return Space::global;
  if (take_any({"shared", "shared::cta", "shared::cluster"})) return Space::shared;
  if (take_any({"param", "param::entry", "param::func"})) return Space::param;
  return take("local") ? Space::local : Space::generic;
}

Type Decoding::peek_type() const {
  for (const std::string_view modifier : modifiers_) {
    if (const auto type = type_named(modifier)) return *type;
  }
  reject();
}

Type Decoding::take_type() {
  const Type type = peek_type();
  take(kTypes.at(static_cast<std::size_t>(type)).name);
  return type;
}

void Decoding::expect_operands(std::size_t count) const {
  require(operand_count() == count);
}

const Operand& Decoding::operand(std::size_t index) const {
  require(index < operand_count());
  return instruction_.operands[index];
}

const Term& Decoding::term(std::size_t index) const {
  require(operand(index).terms.size() == 1);
  return operand(index).terms.front();
}

Value Decoding::constant(u64 value, Type type) {
  require(words_of(type) <= 2);
  Value result = word(builder_.symbols.constant(static_cast<u32>(value)));
  if (words_of(type) == 2) result.push(builder_.symbols.constant(static_cast<u32>(value >> 32)));
  return result;
}

Value Decoding::temporary(Type type) {
  Value value;
  for (int i = 0; i < words_of(type); ++i) value.push(builder_.symbols.new_slot());
  return value;
}

Value Decoding::source(const Term& term, Type type) {
  if (term.name.empty()) return constant(term.value_as(type), type);
  const Symbol symbol = builder_.symbols.find(term.name);
  if (symbol.space != Space::reg) {
    Value address = constant(symbol.address + term.bits, type);
    address.slots[0] = builder_.symbols.address_constant(symbol, term.bits);
    return address;
  }
  require(term.bits == 0 && (symbol.bytes + 3) / 4 >= words_of(type));
  const Value value = words(symbol.slot, words_of(type));
  return term.negated ? compute(lanewise<negate>, {value}) : value;
}

Value Decoding::destination(const Term& term, Type type) {
  if (term.name == "_") return temporary(type);
  const Symbol symbol = builder_.symbols.find(term.name);
  require(symbol.space == Space::reg && symbol.bytes >= bytes_of(type));
  if (symbol.bytes > 4 * words_of(type)) {
    require(symbol.bytes == 8);
    extensions_.push_back({symbol, type});
  }
  return words(symbol.slot, words_of(type));
}

std::size_t Decoding::add_sources(Op& op, std::size_t index, Type type) {
  for (const Term& element : operand(index).terms) append(op.src, source(element, type));
  return operand(index).terms.size();
}

std::size_t Decoding::add_destinations(Op& op, std::size_t index, Type type) {
  for (const Term& element : operand(index).terms) append(op.dst, destination(element, type));
  return operand(index).terms.size();
}

void Decoding::add_address(Op& op, std::size_t index, Space space) {
  require(operand(index).form == Operand::Form::address);
  Term base = term(index);
  op.immediate = static_cast<s64>(std::exchange(base.bits, 0));
  const Symbol symbol = base.name.empty() ? Symbol{} : builder_.symbols.find(base.name);

  if (symbol.space == Space::reg && symbol.bytes == 4) {
    append(op.src, source(base, Type::u32));
    append(op.src, constant(0, Type::u32));
  } else {
    append(op.src, source(base, Type::u64));
  }
  if (space == Space::param && builder_.in_callee) space = Space::local;
  op.space = symbol.space == Space::reg ? space : symbol.space;
}

Value Decoding::address(std::size_t index, Type type) {
  require(operand(index).form == Operand::Form::address);
  Term base = operand(index).terms.front();
  const u64 offset = std::exchange(base.bits, 0);
  const Value value = source(base, type);
  if (offset == 0) return value;
  return compute(words_of(type) == 1 ? lanewise<add32> : lanewise<add64>,
                 {value, constant(offset, type)});
}

Op& Decoding::emit(Op op) {
  if (op.guard == kNoSlot) {
    op.guard = guard_;
    op.guard_negated = guard_negated_;
  }
  builder_.append(op, instruction_.mnemonic, instruction_.line);
  return builder_.program.ops.back();
}

Op& Decoding::emit_values(const Lanewise& function, const Value& result,
                          std::span<const Value> sources) {
  require(function.run != nullptr && sources.size() == function.arity);
  Op op;
  op.run = function.run;
  append(op.dst, result);
  for (const Value& value : sources) append(op.src, value);
  return emit(op);
}

Op& Decoding::emit(const Lanewise& function, const Value& result,
                   std::initializer_list<Value> sources) {
  return emit_values(function, result, sources);
}

Op& Decoding::emit(const Lanewise& function) {
  expect_operands(function.arity + 1);
  std::vector<Value> sources;
  sources.reserve(function.arity);
  for (std::size_t i = 0; i < function.arity; ++i) {
    sources.push_back(source(i + 1, function.sources.at(i)));
  }
  return emit_values(function, destination(0, function.result), sources);
}

Value Decoding::compute(const Lanewise& function, std::initializer_list<Value> sources) {
  const Value result = temporary(function.result);
  emit(function, result, sources);
  return result;
}

void Decoding::copy(const Value& to, const Value& from) {
  require(to.size == from.size);
  for (u32 i = 0; i < to.size; ++i) emit(lanewise<same>, word(to[i]), {word(from[i])});
}

void Decoding::guard_by_branch() {
  if (guard_ == kNoSlot) return;
  skip_label_ = builder_.new_label();
  Op branch;
  branch.flow = Flow::branch;
  branch.immediate = *skip_label_;
  branch.guard = std::exchange(guard_, kNoSlot);
  branch.guard_negated = !guard_negated_;
  emit(branch);
}

void Decoding::finish() {
  require(modifiers_.empty());
  for (const auto& [target, type] : extensions_) {
    if (is_signed(type)) {
      emit(lanewise<sign_word>, word(target.slot + 1), {word(target.slot)});
    } else {
      copy(word(target.slot + 1), constant(0, Type::u32));
    }
  }
  if (skip_label_) builder_.place(*skip_label_);
}

}  // namespace ptxemu
