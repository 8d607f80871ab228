#include "gate/subjects/model_subject.hpp"

namespace attncheck {

ModelSubject::ModelSubject(const Model& model)
    : model_(model), info_{.name = "model", .capabilities = all_capabilities()} {
  info_.capabilities.dtypes.push_back(DType::fp32);
}

KernelResult ModelSubject::execute(const Setup& setup, const Inputs& inputs,
                                   const ptxemu::Settings& /*settings*/) {
  const Model model = model_.with_splits(setup.problem.splits);
  return {.outputs = model.run(setup.problem, inputs), .splits = model.method.splits};
}

}  // namespace attncheck
