#include "gate/subjects/model_subject.hpp"

#include "gate/subjects/appending.hpp"

namespace attncheck {
namespace {

/// What the model leaves in a cache. A misplaced row is one too far on.
Tensor cache_after(Fault fault, const StoredCall& stored, Operand cache) {
  const Tensor& before = stored[cache];
  if (fault == Fault::append_not_written) return before;
  const Tensor right = stored.after_appending(cache);
  Tensor after = before;
  for_each_position(before.shape(), [&](const Position& at) {
    const bool is_new = std::isnan(before[at]) ? !std::isnan(right[at]) : before[at] != right[at];
    if (is_new) {
      after[{at.batch, at.head, (at.row + 1) % before.shape().rows, at.column}] = right[at];
    }
  });
  return after;
}

}  // namespace

ModelSubject::ModelSubject(const Model& model) : ModelSubject(model, all_capabilities()) {
  info_.capabilities.dtypes.push_back(DType::fp32);
}

ModelSubject::ModelSubject(const Model& model, Capabilities capabilities, const Conditions& path)
    : model_(model), path_(path), info_{.name = "model", .capabilities = std::move(capabilities)} {}

KernelResult ModelSubject::execute(const Setup& setup, const Inputs& inputs,
                                   const ptxemu::Settings& /*settings*/) {
  const Problem& problem = setup.problem;
  Model model = model_.with_splits(problem.splits);
  if (!includes(conditions_of({setup}), path_)) model.fault = Fault::none;
  std::optional<Inputs> with_own_mask;
  if (problem.dropout > 0) {
    with_own_mask.emplace(inputs)[Operand::keep] =
        model.draw_keep_mask(problem, setup.dropout_seed);
  }
  KernelResult result{.outputs = model.run(problem, with_own_mask ? *with_own_mask : inputs),
                      .splits = model.method.splits};

  if (problem.cache.append &&
      (model.fault == Fault::append_not_written || model.fault == Fault::append_misplaced)) {
    const StoredCall stored(setup, inputs, {});
    for (const Operand cache : {Operand::k, Operand::v}) {
      check_appended(stored, cache, cache_after(model.fault, stored, cache), result);
    }
  }
  return result;
}

}  // namespace attncheck
