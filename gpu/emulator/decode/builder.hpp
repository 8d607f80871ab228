// Collects the ops of a kernel while it is decoded.
#pragma once

#include <vector>

#include "gpu/emulator/decode/symbols.hpp"
#include "gpu/emulator/sanitizer/counters.hpp"

namespace ptxemu {

struct Builder {
  explicit Builder(Module& module) : symbols(module, program) {}

  Program program;
  Symbols symbols;
  std::vector<u32> labels;  // each label's op, once it is placed
  bool in_callee = false;
  u32 source = kNoSource;  // of the instructions that come now

  u32 new_label() {
    labels.push_back(0);
    return static_cast<u32>(labels.size() - 1);
  }

  void place(u32 label) { labels[label] = static_cast<u32>(program.ops.size()); }

  void append(const Op& op, std::string_view mnemonic, int line) {
    const bool is_first =
        program.origins.empty() || program.origins.back().mnemonic.data() != mnemonic.data();
    program.ops.push_back(op);
    program.origins.push_back({mnemonic, line, source, class_of(mnemonic), is_first});
  }
};

}  // namespace ptxemu
