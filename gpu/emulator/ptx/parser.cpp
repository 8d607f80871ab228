#include <algorithm>
#include <bit>
#include <charconv>

#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/ptx/lexer.hpp"
#include "gpu/emulator/ptx/syntax.hpp"

namespace ptxemu {
namespace {

// No device has a variable this large, and sizes below it cannot overflow when multiplied.
constexpr std::uint64_t kMaxVariableBytes = 1ULL << 31;

bool at_number(const Lexer& lexer) {
  const std::string_view token = lexer.peek();
  return token == "-" || (!token.empty() && token.front() >= '0' && token.front() <= '9');
}

template <class T, class... Base>
T digits(const Lexer& lexer, std::string_view text, Base... base) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base...);
  if (error != std::errc{} || end != text.end()) lexer.fail("a number");
  return value;
}

Term parse_number(Lexer& lexer) {
  const bool negative = lexer.accept("-");
  std::string_view text = lexer.peek();
  if (text.ends_with('U')) text.remove_suffix(1);
  const int prefix = text.size() > 1 && text[0] == '0' ? text[1] | 0x20 : 0;  // in lower case

  Term term;
  if (prefix == 'f' || prefix == 'd' || prefix == 'x' || prefix == 'b') {
    term.bits = digits<std::uint64_t>(lexer, text.substr(2), prefix == 'b' ? 2 : 16);
    if (prefix == 'f') term.literal = Term::Literal::f32;
    if (prefix == 'd') term.literal = Term::Literal::f64;
  } else if (text.find_first_of(".eE") != std::string_view::npos) {
    term.bits = std::bit_cast<std::uint64_t>(digits<double>(lexer, text));
    term.literal = Term::Literal::f64;
  } else {
    term.bits = digits<std::uint64_t>(lexer, text, prefix != 0 ? 8 : 10);
  }
  lexer.next();

  if (negative && term.literal == Term::Literal::integer) term.bits = 0 - term.bits;
  if (negative && term.literal == Term::Literal::f32) term.bits ^= 1ULL << 31;
  if (negative && term.literal == Term::Literal::f64) term.bits ^= 1ULL << 63;
  return term;
}

std::uint64_t parse_size(Lexer& lexer) {
  const std::uint64_t size = parse_number(lexer).bits;
  if (size > kMaxVariableBytes) lexer.fail("a size under 2 GiB before this");
  return size;
}

Term parse_term(Lexer& lexer) {
  Term term;
  if (at_number(lexer)) {
    term = parse_number(lexer);
  } else {
    term.negated = lexer.accept("!");
    term.name = lexer.next();
  }
  while (lexer.accept("+") || lexer.peek() == "-") term.bits += parse_number(lexer).bits;
  return term;
}

std::vector<Term> parse_terms(Lexer& lexer, std::string_view close) {
  std::vector<Term> terms;
  while (!lexer.accept(close)) {
    if (!terms.empty()) lexer.expect(",");
    terms.push_back(parse_term(lexer));
  }
  return terms;
}

/// A tensor's coordinates follow its map in the list: [map, {x, y}].
std::vector<Term> parse_address(Lexer& lexer) {
  std::vector<Term> terms;
  do {
    if (lexer.accept("{")) {
      std::ranges::copy(parse_terms(lexer, "}"), std::back_inserter(terms));
    } else {
      terms.push_back(parse_term(lexer));
    }
  } while (lexer.accept(","));
  lexer.expect("]");
  return terms;
}

Operand parse_operand(Lexer& lexer) {
  using Form = Operand::Form;
  if (lexer.accept("[")) return {Form::address, parse_address(lexer)};
  if (lexer.accept("{")) return {Form::vector, parse_terms(lexer, "}")};
  if (lexer.accept("(")) return {Form::list, parse_terms(lexer, ")")};
  const Term first = parse_term(lexer);
  if (lexer.accept("|")) return {Form::pair, {first, parse_term(lexer)}};
  return {Form::single, {first}};
}

std::optional<Space> space_named(std::string_view directive) {
  if (directive == ".reg") return Space::reg;
  if (directive == ".param") return Space::param;
  if (directive == ".local") return Space::local;
  if (directive == ".shared") return Space::shared;
  if (directive == ".global" || directive == ".const") return Space::global;
  return std::nullopt;
}

/// Everything in a declaration before the name.
Variable parse_attributes(Lexer& lexer) {
  const std::optional<Space> space = space_named(lexer.peek());
  if (!space) lexer.fail("a state space");
  lexer.next();

  Variable variable;
  variable.space = *space;
  std::size_t elements = 1;
  bool pointer = false;  // what follows .ptr describes the target, not the variable
  while (lexer.peek().starts_with('.')) {
    const std::string_view word = lexer.next().substr(1);
    if (const auto type = type_named(word)) {
      variable.type = *type;
    } else if (word == "align") {
      const std::uint64_t alignment = parse_size(lexer);
      if (!pointer) variable.alignment = alignment;
    } else if (word == "v2" || word == "v4") {
      elements = word[1] - '0';
    } else if (word == "ptr") {
      pointer = true;
    } else if (word == "attribute") {
      lexer.expect("(");
      parse_terms(lexer, ")");
    }
  }
  variable.bytes = elements * bytes_of(variable.type);
  variable.alignment = std::max(variable.alignment, variable.bytes);
  return variable;
}

/// Nested braces only group the elements. A variable's address is kept as its name, since those of
/// global memory are generic already.
std::vector<Term> parse_initialiser(Lexer& lexer) {
  std::vector<Term> terms;
  while (lexer.peek() != ";") {
    if (lexer.accept("{") || lexer.accept("}") || lexer.accept(",")) continue;
    if (!lexer.accept("generic")) {
      terms.push_back(parse_term(lexer));
      continue;
    }
    lexer.expect("(");
    Term& address = terms.emplace_back(parse_term(lexer));
    lexer.expect(")");
    if (lexer.accept("+")) address.bits += parse_number(lexer).bits;
  }
  return terms;
}

Variable parse_declarator(Lexer& lexer, Variable variable) {
  variable.name = lexer.next();
  if (lexer.accept("<")) {
    variable.count = parse_size(lexer);
    lexer.expect(">");
  }
  while (lexer.accept("[")) {
    variable.bytes *= lexer.peek() == "]" ? 0 : parse_size(lexer);
    if (variable.bytes > kMaxVariableBytes) lexer.fail("a variable under 2 GiB before this");
    lexer.expect("]");
  }
  if (lexer.accept("=")) {
    variable.initialiser = parse_initialiser(lexer);
    variable.bytes =
        std::max(variable.bytes, variable.initialiser.size() * bytes_of(variable.type));
  }
  return variable;
}

std::vector<Variable> parse_declaration(Lexer& lexer) {
  const Variable attributes = parse_attributes(lexer);
  std::vector<Variable> variables{parse_declarator(lexer, attributes)};
  while (lexer.accept(",")) variables.push_back(parse_declarator(lexer, attributes));
  lexer.expect(";");
  return variables;
}

std::vector<Variable> parse_parameters(Lexer& lexer) {
  std::vector<Variable> parameters;
  if (!lexer.accept("(")) return parameters;
  while (!lexer.accept(")")) {
    if (!parameters.empty()) lexer.expect(",");
    const Variable attributes = parse_attributes(lexer);
    parameters.push_back(parse_declarator(lexer, attributes));
  }
  return parameters;
}

void skip_statement(Lexer& lexer) {
  while (lexer.next() != ";") {
  }
}

Function parse_function(Lexer& lexer) {
  Function function;
  function.is_kernel = lexer.next() == ".entry";
  function.results = parse_parameters(lexer);
  function.name = lexer.next();
  function.parameters = parse_parameters(lexer);
  while (lexer.peek() != "{") {
    const std::string_view word = lexer.next();
    if (word == ";") return function;
    if (word == ".pragma") skip_statement(lexer);
    if (word == ".maxntid" || word == ".reqntid") {
      function.max_threads = parse_size(lexer);
      while (lexer.accept(",")) function.max_threads *= parse_size(lexer);
    }
    if (word == ".minnctapersm") function.least_blocks = parse_size(lexer);
    if (word == ".maxnreg") function.most_registers = parse_size(lexer);
    if (word == ".reqnctapercluster") {
      do {
        function.cluster.push_back(std::uint32_t(parse_size(lexer)));
      } while (lexer.accept(","));
    }
  }
  function.body_line = lexer.line();
  function.body = lexer.skip_braces();
  return function;
}

SourcePoint parse_point(Lexer& lexer) {
  const auto number = [&] { return static_cast<std::uint32_t>(parse_size(lexer)); };
  return {number(), number(), number()};
}

Location parse_location(Lexer& lexer) {
  Location location{parse_point(lexer)};
  while (lexer.accept(",")) {
    if (lexer.next() == "inlined_at") {
      location.inlined_at = parse_point(lexer);
    } else {
      parse_term(lexer);  // the function's name
    }
  }
  return location;
}

void parse_file(Lexer& lexer, ModuleSyntax& module) {
  const auto number = static_cast<std::uint32_t>(parse_size(lexer));
  const std::string_view quoted = lexer.peek();
  if (quoted.size() < 2 || !quoted.starts_with('"')) lexer.fail("a file name");
  module.files[number] = quoted.substr(1, quoted.size() - 2);
  lexer.skip_line();
}

Statement parse_instruction_or_label(Lexer& lexer) {
  Instruction instruction;
  instruction.line = lexer.line();
  if (lexer.accept("@")) instruction.guard = parse_term(lexer);
  instruction.mnemonic = lexer.next();

  if (lexer.accept(":")) {
    Label label{instruction.mnemonic, {}};
    if (lexer.accept(".branchtargets")) label.targets = parse_terms(lexer, ";");
    return label;
  }
  while (!lexer.accept(";")) {
    if (!instruction.operands.empty()) lexer.expect(",");
    instruction.operands.push_back(parse_operand(lexer));
  }
  return instruction;
}

}  // namespace

std::uint64_t Term::value_as(Type type) const {
  if (type == Type::pred) return bits != 0 ? 1 : 0;
  if (type == Type::f32 && literal == Literal::f64) {
    return std::bit_cast<std::uint32_t>(static_cast<float>(std::bit_cast<double>(bits)));
  }
  if (type == Type::f64 && literal == Literal::f32) {
    return std::bit_cast<std::uint64_t>(double{std::bit_cast<float>(std::uint32_t(bits))});
  }
  return bits;
}

ModuleSyntax parse_module(std::string_view text) {
  ModuleSyntax module;
  Lexer lexer(text);
  while (!lexer.peek().empty()) {
    const std::string_view word = lexer.peek();
    if (word == ".entry" || word == ".func") {
      Function function = parse_function(lexer);
      Function& known = module.functions[function.name];
      if (known.body.empty()) known = std::move(function);
    } else if (space_named(word)) {
      for (Variable& v : parse_declaration(lexer)) module.variables[v.name] = std::move(v);
    } else if (word == ".visible" || word == ".extern" || word == ".weak" || word == ".common") {
      lexer.next();
    } else if (lexer.accept(".address_size")) {
      lexer.expect("64");
    } else if (lexer.accept(".section")) {
      while (lexer.peek() != "{") lexer.next();
      lexer.skip_braces();
    } else if (lexer.accept(".file")) {
      parse_file(lexer, module);
    } else if (word == ".version" || word == ".target" || word == ".pragma") {
      lexer.skip_line();
    } else {
      lexer.fail("a declaration");
    }
  }
  return module;
}

std::vector<Statement> parse_body(const Function& function) {
  std::vector<Statement> statements;
  Lexer lexer(function.body, function.body_line);
  while (!lexer.peek().empty()) {
    const std::string_view word = lexer.peek();
    if (lexer.accept("{")) {
      statements.emplace_back(OpenScope{});
    } else if (lexer.accept("}")) {
      statements.emplace_back(CloseScope{});
    } else if (space_named(word)) {
      for (Variable& v : parse_declaration(lexer)) statements.emplace_back(std::move(v));
    } else if (lexer.accept(".loc")) {
      statements.emplace_back(parse_location(lexer));
    } else if (word == ".pragma" || word == ".callprototype" || word == ";") {
      skip_statement(lexer);
    } else {
      statements.push_back(parse_instruction_or_label(lexer));
    }
  }
  return statements;
}

}  // namespace ptxemu
