#include "oracle/key_gradient.hpp"

#include "oracle/variance.hpp"

namespace attncheck {
namespace {

Matrix zeros_like_head(const Tensor& tensor) {
  return Matrix::Zero(tensor.shape().rows, tensor.shape().columns);
}

}  // namespace

KeyGradient::KeyGradient(const Problem& problem, Output which, std::optional<Profile> profile,
                         Reference& result)
    : which_(which),
      type_(problem.dtype, profile.value_or(Profile::strict)),
      result_(result),
      head_{zeros_like_head(result.values[which]), zeros_like_head(result.bounds[which]),
            zeros_like_head(result.deviations[which])} {}

void KeyGradient::add(const Block& block, const KeyShare& share) {
  for (const auto part : {&KeyShare::value, &KeyShare::bound, &KeyShare::variance}) {
    if ((head_.*part).size() == 0) continue;
    (head_.*part).middleRows(block.keys.begin, block.keys.size()) += share.*part;
  }
  if (block.rows.end == block.problem.queries) finish_head(block);
}

void KeyGradient::finish_head(const Block& block) {
  const Problem& problem = block.problem;
  const auto rows = [&](Outputs& outputs) {
    return rows_of(outputs[which_], block.batch, problem.kv_head(block.head), {0, problem.keys});
  };
  const bool ends_group = problem.group() > 1 && (block.head + 1) % problem.group() == 0;
  const SumError sum = type_.gradient_sum(problem.queries);
  auto total = rows(result_.values);
  total += head_.value;

  if (head_.bound.size() > 0) {
    const double scaling = std::max(std::abs(problem.scale) / ds_scalings(problem).first, 1.0);
    // A key that nothing sees keeps its bound of 0.
    head_.bound.array() += (head_.bound.array() > 0).cast<double>() * (sum.underflow * scaling);
    add_final_rounding(type_, head_.value, head_.bound);
    auto bound = rows(result_.bounds);
    bound += head_.bound;
    if (problem.group() > 1) {
      bound += sum_error(problem.group()) * (head_.value.cwiseAbs() + head_.bound);
    }
    if (ends_group) add_final_rounding(type_, total, bound);
  }
  if (head_.variance.size() > 0) {
    head_.variance.array() += type_.gradient_sum(problem.queries, problem.group()).variance *
                                  head_.value.array().square() +
                              sum.underflow * type_.eta / 3;
    add_final_variance(type_, head_.value, head_.variance);
    auto variance = rows(result_.deviations);
    variance += head_.variance;
    if (ends_group) add_final_variance(type_, total, variance);
  }
  head_.value.setZero();
  head_.bound.setZero();
  head_.variance.setZero();
}

}  // namespace attncheck
