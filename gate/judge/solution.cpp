#include "gate/judge/solution.hpp"

#include "gate/judge/model_errors.hpp"

namespace attncheck {
namespace {

/// The rows that no slice has stay as those of a query that sees no key.
Reference empty_reference(const Problem& problem) {
  const Outputs zeros = zero_outputs<double>(problem, false);
  Reference reference{zeros, zeros, zeros};
  std::ranges::fill(reference.values[Operand::lse].values(), -HUGE_VAL);
  return reference;
}

void paste(const Slice& slice, const Outputs& part, Outputs& whole) {
  for (const Operand output : {Operand::o, Operand::lse}) slice.paste(part[output], whole[output]);
}

void paste(const Slice& slice, const Reference& part, Reference& whole) {
  paste(slice, part.values, whole.values);
  paste(slice, part.bounds, whole.bounds);
  paste(slice, part.deviations, whole.deviations);
}

}  // namespace

Solution solve(const Slices& slices, Profile profile) {
  const Problem& problem = slices.problem();
  const std::vector<Model> models = compared_models(problem, profile);
  Solution whole{empty_reference(problem),
                 {Tensor(problem.output_shape()), Tensor(problem.output_shape())},
                 std::vector(models.size(), zero_outputs<double>(problem, false))};
  slices.for_each([&](const Slice& slice) {
    const Reference reference =
        bounded_attention(slice.problem, slice.inputs, profile, Deviations::compute);
    paste(slice, reference, whole.reference);
    const ValueRange range =
        output_range(slice.problem, slice.inputs, reference.values[Operand::lse], profile);
    slice.paste(range.low, whole.range.low);
    slice.paste(range.high, whole.range.high);
    for (std::size_t n = 0; n < models.size(); ++n) {
      paste(slice, models[n].run(slice.problem, slice.inputs), whole.models[n]);
    }
  });
  return whole;
}

Reference reference_for(const ProblemFile& file, std::optional<Profile> profile) {
  const auto compute = [&](const Problem& problem, const Inputs& inputs) {
    return profile ? bounded_attention(problem, inputs, *profile)
                   : Reference{fast_attention(problem, inputs)};
  };
  if (!file.cache) return compute(file.problem, file.inputs);
  Reference whole = empty_reference(file.problem);
  Slices(file.problem, file.inputs, *file.cache).for_each([&](const Slice& slice) {
    paste(slice, compute(slice.problem, slice.inputs), whole);
  });
  return whole;
}

}  // namespace attncheck
