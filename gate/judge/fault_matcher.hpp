// Looks for the fault behind a kernel's wrong outputs on one problem. It puts each fault into the
// model kernel, and sees whether that gives the same outputs.
#pragma once

#include <map>

#include "gate/judge/explanation.hpp"
#include "gate/judge/judge.hpp"
#include "gate/judge/residual.hpp"

namespace attncheck {

/// How a kernel's outputs compare with what an explanation predicts.
enum class Agreement : std::uint8_t {
  both_right,
  wrong_alike,
  wrong_differently,
  contradiction,  // one is right and the other wrong, or the kernel gave nothing to compare
};

class FaultMatcher {
 public:
  /// The judge must have deviations. It and the outputs must outlive this. `splits` is the kernel's
  /// count, or 0 if that is not known.
  FaultMatcher(const Judge& judge, const Outputs& observed, Index splits);

  /// Whether some tensor has wrong numbers.
  [[nodiscard]] bool has_errors() const { return focus_.has_value(); }

  /// Whether the wrong tensors hold more than zeros and NaN, which too many faults give.
  [[nodiscard]] bool is_distinctive() const;

  /// Whether the elements that are out of bounds are only zeros and NaN, whatever the others hold.
  [[nodiscard]] bool has_blank_errors() const;

  /// Tries every explanation, and returns all that reproduce the wrong output about as well as the
  /// best one, which is first.
  std::vector<Explanation> explain();

  /// Those of the explanations in `tried` that reproduce the wrong output, the best first.
  std::vector<Explanation> explain(const std::vector<Explanation>& tried);

  Agreement agreement_with(const Explanation& explanation);

  /// Whether the model is clearly nearer to the kernel once the explanation's fault is taken out.
  bool fits_better_without(const Explanation& explanation);

 private:
  void predict(const Explanation& explanation, const std::optional<Focus>& focus);
  void adopt_unknown();
  [[nodiscard]] bool is_compared(Operand output, Passes pass) const;
  [[nodiscard]] Residual residual_of(Operand output, const Tensor& seen) const;
  const PerOperand<double>& noise(Passes pass);
  [[nodiscard]] std::optional<double> screen(const Explanation& explanation);
  [[nodiscard]] std::optional<double> distance(const Explanation& explanation);
  [[nodiscard]] bool prediction_fails() const;
  [[nodiscard]] bool accounts_for_error() const;
  std::vector<double> fit_scale(Passes pass);

  const Judge& judge_;
  const Outputs& observed_;
  Index splits_;
  std::optional<Focus> focus_;  // the worst row of the first wrong tensor
  PerOperand<bool> wrong_;
  Outputs given_;  // the kernel's O, and its LSE in base e
  Outputs predicted_;
  Passes predicted_pass_ =
      Passes::forward;  // other than backward, O and LSE are not the given ones
  std::map<Passes, PerOperand<double>> noise_;
};

}  // namespace attncheck
