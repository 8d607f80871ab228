// PTX as written. Names are views into the module's text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "gpu/emulator/ptx/type.hpp"

namespace ptxemu {

/// A name, a number, or a name plus a number.
struct Term {
  enum class Literal : std::uint8_t { integer, f32, f64 };

  std::string_view name;
  std::uint64_t bits = 0;
  Literal literal = Literal::integer;
  bool negated = false;  // !p

  /// The number, as an operand of the given type holds it.
  [[nodiscard]] std::uint64_t value_as(Type type) const;
};

struct Operand {
  enum class Form : std::uint8_t {
    single,   // a
    address,  // [a+4]
    vector,   // {a, b}
    list,     // (a, b)
    pair,     // d|p
  };

  Form form = Form::single;
  std::vector<Term> terms;
};

struct Instruction {
  Term guard;  // no name if there is none
  std::string_view mnemonic;
  std::vector<Operand> operands;
  int line = 0;
};

struct Variable {
  Space space = Space::reg;
  Type type = Type::b8;
  std::string_view name;
  std::size_t alignment = 1;
  std::size_t bytes = 0;  // 0 for name[], as dynamic shared memory is declared
  std::size_t count = 0;  // of registers declared as name<count>
  std::vector<Term> initialiser;
};

struct Label {
  std::string_view name;
  std::vector<Term> targets;  // of a .branchtargets list
};

struct SourcePoint {
  std::uint32_t file = 0;
  std::uint32_t line = 0;
  std::uint32_t column = 0;

  auto operator<=>(const SourcePoint&) const = default;
};

/// A .loc, which holds for the instructions after it.
struct Location {
  SourcePoint point;
  std::optional<SourcePoint> inlined_at;
};

struct OpenScope {};
struct CloseScope {};

using Statement = std::variant<Instruction, Variable, Label, Location, OpenScope, CloseScope>;

struct Function {
  std::string_view name;
  bool is_kernel = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  std::uint64_t max_threads = 0;       // from .maxntid or .reqntid; 0 for no limit
  std::uint64_t least_blocks = 1;      // that must fit on a multiprocessor
  std::uint64_t most_registers = 0;    // of a thread; 0 for no limit
  std::vector<std::uint32_t> cluster;  // the size that it requires, if any
  std::string_view body;               // unparsed; empty for an external function
  int body_line = 0;
};

struct ModuleSyntax {
  std::map<std::string_view, Function> functions;
  std::map<std::string_view, Variable> variables;
  std::map<std::uint32_t, std::string_view> files;
};

/// Reads the declarations and leaves the bodies for later: a library may hold thousands.
ModuleSyntax parse_module(std::string_view text);

std::vector<Statement> parse_body(const Function& function);

}  // namespace ptxemu
