// Compares outputs with the oracle. Generated cases and users' files come through here alike.
#pragma once

#include <optional>
#include <vector>

#include "cases/capabilities.hpp"
#include "oracle/fast.hpp"
#include "oracle/value_range.hpp"
#include "oracle/visibility.hpp"
#include "results/model.hpp"

namespace attncheck {

using Observed = PerOutput<std::optional<Tensor>>;

/// The rows of an output that a kernel with these conventions must write.
Index judged_rows(const Problem& problem, Output output, const Conventions& conventions);

/// Rewrites the oracle's LSE, and its bound, as a kernel with these conventions would give it.
void apply_conventions(const Problem& problem, const Conventions& conventions,
                       Reference& reference);

class Judge {
 public:
  /// Runs the oracle.
  Judge(const Problem& problem, const Inputs& inputs, const Conventions& conventions);

  /// Adds a finding for each check that fails, and a result for each tensor. If a tensor already
  /// has one, from another run of the same case, the worse is kept.
  void examine(const Observed& observed, CaseResult& result) const;

 private:
  /// The first check that this value of an element fails.
  [[nodiscard]] std::optional<Check> fault(Output output, const Position& at, double got) const;
  [[nodiscard]] bool takes_part(Output output, const Position& at) const;
  void measure_sight(TensorResult& tensor) const;
  [[nodiscard]] std::string describe(Output output, Check check, const Comparison& worst) const;
  TensorResult examine(Output output, const Tensor& got, std::vector<Finding>& findings) const;

  Problem problem_;
  Conventions conventions_;
  Reference reference_;
  ValueRange range_;
  Usage usage_;
};

}  // namespace attncheck
