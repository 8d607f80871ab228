#include "oracle/key_gradient.hpp"

#include "oracle/variance.hpp"

namespace attncheck {
namespace {

constexpr std::array kParts{std::pair{&KeyShare::value, &Reference::values},
                            std::pair{&KeyShare::bound, &Reference::bounds},
                            std::pair{&KeyShare::variance, &Reference::deviations}};

}  // namespace

KeyGradient::KeyGradient(const Problem& problem, Operand which, std::optional<Profile> profile,
                         Reference& result)
    : which_(which), rounding_(problem, profile.value_or(Profile::strict)), result_(result) {
  if (problem.group() == 1) return;
  for (const auto& [unused, part] : kParts) {
    const Shape& shape = (result.*part)[which].shape();
    (head_.*part)[which] = Tensor({1, 1, shape.rows, shape.columns});
  }
}

KeyGradient::Rows KeyGradient::rows_in(Reference& sums, Outputs Reference::* part,
                                       const Block& block) const {
  Tensor& tensor = (sums.*part)[which_];
  const Range all{0, tensor.shape().rows};
  if (&sums == &head_) return rows_of(tensor, 0, 0, all);
  return rows_of(tensor, block.batch, block.problem.kv_head(block.head), all);
}

KeyGradient::Rows KeyGradient::of_head(Outputs Reference::* part, const Block& block) {
  return rows_in(block.problem.group() == 1 ? result_ : head_, part, block);
}

void KeyGradient::add(const Block& block, const KeyShare& share, const Range& keys) {
  for (const auto& [product, part] : kParts) {
    Rows sum = of_head(part, block);
    if (sum.size() == 0) continue;
    (share.*product)
        .add({keys.begin - block.keys.begin, keys.end - block.keys.begin},
             sum.middleRows(keys.begin, keys.size()));
  }
}

void KeyGradient::finish_head(const Block& block) {
  const Problem& problem = block.problem;
  const SumError sum = rounding_.gradient_sum(problem.queries);
  const Rows value = of_head(&Reference::values, block);
  Rows bound = of_head(&Reference::bounds, block);
  Rows variance = of_head(&Reference::deviations, block);

  if (bound.size() > 0) {
    const double scaling = std::max(std::abs(problem.scale) / ds_scalings(problem).first, 1.0);
    // A key that nothing sees keeps its bound of 0.
    bound.array() += (bound.array() > 0).cast<double>() * (sum.underflow * scaling);
    add_final_rounding(rounding_, value, bound);
  }
  if (variance.size() > 0) {
    variance.array() +=
        rounding_.gradient_sum(problem.queries, problem.group()).variance * value.array().square() +
        sum.underflow * rounding_.eta / 3;
    add_final_variance(rounding_, value, variance);
  }
  if (problem.group() == 1) return;

  if (bound.size() > 0) bound += sum_error(problem.group()) * (value.cwiseAbs() + bound);
  for (const auto& [unused, part] : kParts) {
    rows_in(result_, part, block) += of_head(part, block);
    of_head(part, block).setZero();
  }
  if ((block.head + 1) % problem.group() != 0) return;
  const Rows total = rows_in(result_, &Reference::values, block);
  if (bound.size() > 0) {
    add_final_rounding(rounding_, total, rows_in(result_, &Reference::bounds, block));
  }
  if (variance.size() > 0) {
    add_final_variance(rounding_, total, rows_in(result_, &Reference::deviations, block));
  }
}

}  // namespace attncheck
