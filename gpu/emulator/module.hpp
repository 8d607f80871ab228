#pragma once

#include <map>
#include <string>
#include <utility>

#include "gpu/emulator/memory.hpp"
#include "gpu/emulator/program.hpp"
#include "gpu/emulator/ptx/syntax.hpp"

namespace ptxemu {

/// PTX lets the assembler fuse a mul with an add unless either names its rounding. ptxas does.
enum class Fusion : u8 { fused, separate };

/// Tells apart kernels of one name, and is the same in every process.
u64 digest_of(const Function& kernel);

/// One PTX file. Kernels are decoded, and variables allocated, on first use.
/// Every member throws Unmodelled for PTX that it cannot read.
class Module {
 public:
  Module(std::string text, GlobalMemory& memory);

  // The syntax and the programs point into the text.
  Module(const Module&) = delete;
  Module(Module&&) = delete;
  Module& operator=(const Module&) = delete;
  Module& operator=(Module&&) = delete;
  ~Module() = default;

  const Program& kernel(std::string_view name, Fusion fusion);

  /// The device address of a .global or .const variable.
  u64 address_of(std::string_view name);

  [[nodiscard]] const ModuleSyntax& syntax() const { return syntax_; }

 private:
  std::string text_;
  ModuleSyntax syntax_;
  GlobalMemory& memory_;
  std::map<std::pair<std::string_view, Fusion>, Program> programs_;
  std::map<std::string_view, u64> addresses_;
};

}  // namespace ptxemu
