// Sets a tensor's error beside that of correct model kernels on the same inputs. Unlike the
// statistical test it assumes nothing of the inputs. Its limits are validated, not proved.
#pragma once

#include <functional>

#include "gate/judge/truth.hpp"
#include "gate/model/model.hpp"
#include "oracle/profile.hpp"
#include "results/report.hpp"

namespace attncheck {

/// The correct kernels that the profile admits, and that an error is set beside.
std::vector<Model> compared_models(const Problem& problem, Profile profile);

class ModelErrors {
 public:
  /// Takes in the outputs of one of those. Each truth must have deviations.
  void add(const Outputs& of_model, const std::function<Truth(Operand)>& truth_of);

  /// Sets the tensor's comparison, lowers its resolution to what that can see, and adds a finding
  /// if the error is far above the models'.
  void compare(const Truth& truth, const Tensor& got, TensorResult& tensor,
               std::vector<Finding>& findings) const;

 private:
  /// The largest RMS z of any model: of the whole tensor, and then of each block of rows.
  PerOperand<std::vector<double>> worst_;
};

}  // namespace attncheck
