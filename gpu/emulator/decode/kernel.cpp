// Walks a kernel's statements, and those of the functions that it calls.

#include <algorithm>
#include <map>

#include "gpu/emulator/architecture.hpp"
#include "gpu/emulator/decode/decoding.hpp"
#include "gpu/emulator/decode/passes.hpp"
#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/instructions/system_calls.hpp"
#include "gpu/emulator/warp.hpp"

namespace ptxemu {
namespace {

// Inlining can grow a kernel exponentially. The largest real ones have some 50,000 ops.
constexpr std::size_t kMaxOps = 2'000'000;

void stop_unmodelled(Warp& warp, const Op& /*op*/, Mask /*active*/) {
  std::string names;
  for (const std::string& name : warp.block->program.unmodelled) {
    names += (names.empty() ? "" : ", ") + name;
  }
  throw Unmodelled("instructions that the emulator does not model: {}", names);
}

/// ptxas gives a kernel with setmaxnreg as many as its directives allow. Without any, it ignores
/// that instruction.
u32 registers_at_start(const Function& kernel) {
  if (kernel.most_registers != 0 || kernel.max_threads == 0) return u32(kernel.most_registers);
  const u64 threads = kernel.max_threads * std::max<u64>(kernel.least_blocks, 1);
  return u32(std::min<u64>(kRegistersPerMultiprocessor / std::max<u64>(threads, 1), 256) / 8 * 8);
}

// NOLINTBEGIN(misc-no-recursion): calls are inlined, and a recursive one is refused
class KernelDecoder {
 public:
  explicit KernelDecoder(Module& module) : module_(module), builder_(module) {}

  Program decode(const Function& kernel) && {
    Program& program = builder_.program;
    program.name = kernel.name;
    program.max_threads = kernel.max_threads;
    program.registers = registers_at_start(kernel);
    if (std::vector<u32> size = kernel.cluster; !size.empty()) {
      size.resize(3, 1);
      program.cluster = {size[0], size[1], size[2]};
    }
    builder_.symbols.open_scope(true);
    for (const Variable& p : kernel.parameters) builder_.symbols.declare_kernel_parameter(p);
    decode_body(kernel);

    Op exit;
    exit.flow = Flow::exit;
    builder_.append(exit, "ret", kernel.body_line);
    for (Op& op : program.ops) {
      if (op.flow == Flow::branch) op.immediate = builder_.labels[op.immediate];
    }
    builder_.symbols.finish();
    find_unset_registers(program, builder_.symbols.predicates());
    return std::move(program);
  }

 private:
  struct Frame {
    const Function* function;
    u32 return_label;
    u32 call_source;
    std::map<SourcePoint, u32> sources;  // the latest at each point
  };

  void decode_body(const Function& function) {
    const std::vector<Statement> statements = parse_body(function);
    frames_.push_back({&function, builder_.new_label(), builder_.source});
    builder_.in_callee = frames_.size() > 1;

    for (std::size_t i = 0; i < statements.size(); ++i) {
      const Statement& statement = statements[i];
      if (const auto* instruction = std::get_if<Instruction>(&statement)) {
        decode_instruction(*instruction);
      } else if (const auto* variable = std::get_if<Variable>(&statement)) {
        builder_.symbols.declare(*variable);
      } else if (const auto* label = std::get_if<Label>(&statement)) {
        builder_.place(builder_.symbols.find_label(label->name).id);
      } else if (const auto* location = std::get_if<Location>(&statement)) {
        locate(*location);
      } else if (std::holds_alternative<OpenScope>(statement)) {
        open_scope(std::span(statements).subspan(i + 1));
      } else {
        builder_.symbols.close_scope();
      }
    }
    builder_.place(frames_.back().return_label);
    builder_.source = frames_.back().call_source;
    frames_.pop_back();
    builder_.in_callee = frames_.size() > 1;
  }

  /// nvcc gives the point that a line was inlined at before the line itself.
  void locate(const Location& location) {
    Frame& frame = frames_.back();
    std::vector<SourceLine>& sources = builder_.program.sources;
    if (sources.size() > 4 * kMaxOps) throw Unmodelled("too much line information");
    const auto add = [&](const SourcePoint& point, u32 caller) {
      const auto file = module_.syntax().files.find(point.file);
      sources.push_back(
          {file == module_.syntax().files.end() ? "?" : file->second, point.line, caller});
      return frame.sources[point] = static_cast<u32>(sources.size() - 1);
    };
    u32 caller = frame.call_source;
    if (location.inlined_at) {
      const auto known = frame.sources.find(*location.inlined_at);
      caller = known == frame.sources.end() ? add(*location.inlined_at, caller) : known->second;
    }
    builder_.source = add(location.point, caller);
  }

  /// A scope's labels are known from its start, so that branches can go forward.
  void open_scope(std::span<const Statement> rest) {
    builder_.symbols.open_scope(false);
    int depth = 0;
    for (const Statement& statement : rest) {
      depth += int(std::holds_alternative<OpenScope>(statement));
      depth -= int(std::holds_alternative<CloseScope>(statement));
      if (depth < 0) break;
      const auto* label = std::get_if<Label>(&statement);
      if (label && depth == 0) builder_.symbols.declare_label(*label, builder_.new_label());
    }
  }

  void decode_instruction(const Instruction& instruction) {
    Program& program = builder_.program;
    if (program.ops.size() > kMaxOps) throw Unmodelled("over {} instructions", kMaxOps);

    Decoding decoding(builder_, instruction);
    const std::size_t first_op = program.ops.size();
    const Function* callee = nullptr;
    try {
      if (decoding.opcode() == "call") {
        callee = enter_call(decoding);
      } else if (decoding.opcode() == "ret") {
        decode_return(decoding);
      } else {
        decoder_for(decoding.opcode())(decoding);
      }
      if (callee == nullptr) decoding.finish();
    } catch (const Unmodelled& error) {
      program.ops.resize(first_op);
      program.origins.resize(first_op);
      mark_unmodelled(instruction, error.what());
    }
    if (callee != nullptr) {
      decode_body(*callee);
      builder_.symbols.close_scope();
      decoding.finish();
    }
  }

  /// The launch stops only if the instruction is reached, and then names all of its kind.
  void mark_unmodelled(const Instruction& instruction, std::string_view detail) {
    std::string name(instruction.mnemonic);
    if (!detail.empty()) name += fmt::format(" ({})", detail);
    std::vector<std::string>& names = builder_.program.unmodelled;
    if (std::ranges::find(names, name) == names.end()) names.push_back(std::move(name));

    Op op;
    op.run = stop_unmodelled;
    Decoding(builder_, instruction).emit(op);
  }

  void decode_return(Decoding& decoding) {
    decoding.take("uni");
    Op op;
    op.flow = builder_.in_callee ? Flow::branch : Flow::exit;
    op.immediate = frames_.back().return_label;
    decoding.emit(op);
  }

  /// Opens the callee's scope, with its parameters bound to the caller's arguments. Returns null
  /// for a built-in function, which is then already decoded.
  const Function* enter_call(Decoding& decoding) {
    decoding.take("uni");
    const bool has_results = decoding.operand(0).form == Operand::Form::list;
    const std::size_t at = has_results ? 1 : 0;
    const std::string_view name = decoding.term(at).name;
    if (decode_system_call(decoding, at)) return nullptr;

    const auto found = module_.syntax().functions.find(name);
    if (found == module_.syntax().functions.end()) throw Unmodelled("through a pointer");
    const Function& callee = found->second;
    if (callee.body.empty()) throw Unmodelled("{}", name);
    if (std::ranges::any_of(frames_, [&](const Frame& f) { return f.function == &callee; })) {
      throw Unmodelled("recursion in {}", name);
    }

    std::map<std::string_view, Symbol> bindings;
    const auto match = [&](const std::vector<Variable>& formals, std::size_t index) {
      if (formals.empty()) return;
      const std::vector<Term>& actuals = decoding.operand(index).terms;
      Decoding::require(actuals.size() == formals.size());
      for (std::size_t i = 0; i < formals.size(); ++i) {
        const Symbol actual = builder_.symbols.find(actuals[i].name);
        Decoding::require(formals[i].space == Space::param && actual.space == Space::local);
        bindings[formals[i].name] = actual;
      }
    };
    match(callee.results, 0);
    match(callee.parameters, at + 1);

    decoding.guard_by_branch();
    builder_.symbols.open_scope(true);
    for (const auto& [formal, actual] : bindings) builder_.symbols.bind(formal, actual);
    return &callee;
  }

  Module& module_;
  Builder builder_;
  std::vector<Frame> frames_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

Program decode_kernel(Module& module, const Function& kernel) {
  return KernelDecoder(module).decode(kernel);
}

}  // namespace ptxemu
