// Compares outputs with the oracle. Generated cases and users' files come through here alike.
#pragma once

#include <memory>

#include "cases/conventions.hpp"
#include "cases/patterns.hpp"
#include "gate/judge/model_errors.hpp"
#include "oracle/fast.hpp"
#include "oracle/value_range.hpp"

namespace attncheck {

/// Rewrites the oracle's LSE, and its bound, as a kernel with these conventions would give it.
void apply_conventions(const Problem& problem, const Conventions& conventions,
                       Reference& reference);

struct Solution;

/// What outputs are held to.
struct Criteria {
  Profile profile = Profile::strict;
  Expectation expectation;
  /// Always set the error beside the model kernels'. Otherwise that is done only to settle a
  /// tensor that is blind against expectation.
  bool with_models = false;
  /// If the inputs lack K and V: what was worked out from them beforehand, under this profile.
  std::shared_ptr<const Solution> solution;
};

/// The criteria for a user's own inputs, of which nothing is known beforehand.
inline Criteria own_tensors(Profile profile) {
  return {.profile = profile, .with_models = true};
}

class Judge {
 public:
  /// Runs the oracle. The inputs must outlive the judge.
  Judge(const Problem& problem, const Inputs& inputs, const Conventions& conventions,
        const Criteria& criteria = {}, Deviations deviations = Deviations::skip);

  /// Adds a finding for each check that fails, and a result for each tensor. If a tensor already
  /// has one, from another run of the same case, the worse is kept.
  void examine(const Outputs& observed, CaseResult& result) const;

  /// Sets the verdict of what has been examined.
  void decide(CaseResult& result) const;

  /// Examines the outputs and decides, into a new result.
  [[nodiscard]] CaseResult verdict_on(const Outputs& observed) const;

  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] const Inputs& inputs() const { return inputs_; }
  [[nodiscard]] const Conventions& conventions() const { return conventions_; }
  [[nodiscard]] Profile profile() const { return criteria_.profile; }
  [[nodiscard]] Truth truth(Operand output) const;

  /// The true LSE in base e, whatever the conventions.
  [[nodiscard]] const Tensor& natural_lse() const { return natural_lse_; }

 private:
  /// One element, and the checks that look at it alone.
  struct Element;

  void run_oracle(Deviations deviations);
  void run_models();
  template <class Visit>
  void for_each_element(const Truth& truth, const Visit& visit) const;
  [[nodiscard]] TensorResult measure_sight(Operand output) const;
  [[nodiscard]] bool is_unsettled(const TensorResult& tensor) const;
  [[nodiscard]] std::string describe(Operand output, Check check, const Comparison& worst) const;
  TensorResult check_elements(const Truth& truth, const Tensor& got,
                              std::vector<Finding>& findings) const;
  TensorResult examine(Operand output, const Outputs& observed,
                       std::vector<Finding>& findings) const;

  Problem problem_;
  const Inputs& inputs_;
  Conventions conventions_;
  Criteria criteria_;
  Usage usage_;
  Reference reference_;
  Tensor natural_lse_;
  ValueRange range_;
  PerOperand<TensorResult> sight_;  // what the checks of single elements can see
  std::optional<ModelErrors> model_errors_;
};

}  // namespace attncheck
