// Tiled attention on the CPU, in float32, with a switch for each correct way to do it and for each
// fault. It shares no arithmetic or masking with the oracle.
#pragma once

#include <optional>

#include "cases/capabilities.hpp"
#include "gate/model/faults.hpp"
#include "gate/model/method.hpp"

namespace attncheck {

/// One row of one output, for when only that row need be computed.
struct Focus {
  Operand output = Operand::o;
  Position at;
};

struct Model {
  Method method;
  Fault fault = Fault::none;
  double scale_factor = 1.01;  // of Fault::wrong_scale
  /// Where the fault leaves values that nobody could predict, such as stale ones, write NaN.
  bool marks_unknown = false;

  /// A copy that cuts the keys into this many splits. 0 keeps the method's own count.
  [[nodiscard]] Model with_splits(Index splits) const;

  /// O and LSE, and the gradients if the inputs have dO. With dropout they must have a keep mask.
  [[nodiscard]] Outputs run(const Problem& problem, const Inputs& inputs,
                            const Conventions& conventions = {}) const;

  /// Writes O, and LSE in base e. With a focus, either pass writes that row and may skip the rest.
  void forward(const Problem& problem, const Inputs& inputs, Outputs& outputs,
               const std::optional<Focus>& focus = {}) const;

  /// Reads O and LSE, and writes the gradients.
  void backward(const Problem& problem, const Inputs& inputs, Outputs& outputs,
                const std::optional<Focus>& focus = {}) const;

  /// The keep mask that it draws for dropout.
  [[nodiscard]] Tensor draw_keep_mask(const Problem& problem, std::uint64_t seed) const;

  /// The conventions that its LSE follows when these are asked for.
  [[nodiscard]] Conventions followed(Conventions asked) const;

  bool operator==(const Model&) const = default;
};

}  // namespace attncheck
