// How other test suites decide. docs/audit.md has the sources.
#pragma once

#include <functional>

#include "gate/judge/truth.hpp"
#include "gate/tools/audit/peer_inputs.hpp"
#include "results/audit.hpp"

namespace attncheck {

/// What the rules compare a kernel with.
struct PeerReferences {
  DType type;  // of O
  bool quantised;
  Outputs truth;
  Outputs plain;  // attention made of separate operations, each rounded to the type

  PeerReferences(const Problem& problem, const Inputs& inputs);
};

struct Rule {
  std::string name;
  std::string description;
  Values values;
  std::function<bool(const PeerReferences&, Operand, const Tensor&)> accepts;
  bool has_bf16 = true;
  bool compares_cache = false;       // after appending
  double rate_tolerance = HUGE_VAL;  // of dropout

  [[nodiscard]] bool applies_to(DType type) const { return has_bf16 || type != DType::bf16; }

  [[nodiscard]] bool accepts_rate(const Problem& problem, const Tensor& keep) const;

  /// Which outputs it rejects.
  [[nodiscard]] PerOperand<bool> rejections(const PeerReferences& references,
                                            const Outputs& got) const;
};

/// The peers', and then the user's if there is one.
std::vector<Rule> make_rules(const std::optional<Tolerance>& user);

}  // namespace attncheck
