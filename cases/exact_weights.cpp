// Patterns whose weights FP8 holds exactly. Each query picks one channel of K, in which about eight
// keys score 0, 1, 2 or 4 times ln 2 below the top, and the rest 64 times. So the weights are 1,
// 1/2, 1/4 and 1/16, or too small to matter, and the bound loses its term for rounding them.

#include <numbers>

#include "cases/draft.hpp"

namespace attncheck {
namespace {

constexpr std::array kSteps{0.0, -1.0, -2.0, -4.0};
constexpr double kFarBelow = -64;
constexpr Index kHeavyKeys = 8;

/// What Q times K must be for a score of ln 2.
double unit_of(const Problem& p) {
  return std::numbers::ln2 / (p.scale == 0 ? 1 : std::abs(p.scale));
}

/// A bf16 number by which the unit divides into nearly another. A kernel that applies its descales
/// in 16 bits then loses nothing either.
double best_factor(double unit) {
  double best = 1;
  const auto error = [unit](double x) {
    return std::abs(round_to(DType::bf16, unit / x) * x / unit - 1);
  };
  for (int n = 1; n < 128; ++n) {
    if (const double x = 1 + n / 128.0; error(x) < error(best)) best = x;
  }
  return best;
}

void choose_descales(Draft& d) {
  const Problem& p = d.problem;
  const double factor = best_factor(unit_of(p));
  for (const auto& [unused, descale] : kDescales) d.inputs[descale] = Tensor(shape_of(p, descale));
  for_each_position(shape_of(p, Operand::k_descale), [&](const Position& at) {
    const int n = p.scalar_descales ? 0 : int(at.batch * 3 + at.head);
    const double of_k = d.inputs[Operand::k_descale][at] = std::ldexp(factor, -1 - n % 4);
    d.inputs[Operand::v_descale][at] = p.cache.v_in_k ? of_k : (9 + n % 7) / 128.0;
    if (Tensor& of_q = d.inputs[Operand::q_descale]) {
      of_q[at] = round_to(DType::bf16, unit_of(p) / of_k);
    }
  });
}

/// With `shifts`, the first channel lowers every score by 64 ln 2.
void make_exact(Draft& d, bool shifts) {
  const Problem& p = d.problem;
  if (p.descales) choose_descales(d);
  const Tensor& k_descale = d.inputs[Operand::k_descale];
  // With no descale to carry ln 2, an FP8 query cannot, and so the heavy keys are all tied.
  const bool ties = is_fp8(p.dtype) && !p.descales;
  const double unit =
      std::copysign(ties ? std::exp2(std::ceil(std::log2(unit_of(p)))) : unit_of(p), p.scale);
  const auto first = Index(shifts && p.head_size > 1);

  edit(d.q, [&](double, const Position& at) {
    const Index picked = first + (at.row * 7 + at.head * 3 + at.batch) % (p.head_size - first);
    return at.column == picked || at.column < first
               ? unit / descale_of(p, k_descale, Operand::q, at)
               : 0;
  });
  const Index longest = std::max<Index>(p.packed() ? longest_sequence(p.cu_seqlens_k) : p.keys, 1);
  const auto starts_sequence = [&](Index row) {
    return row == 0 || std::ranges::binary_search(p.cu_seqlens_k, row);
  };
  edit(d.k, [&](double, const Position& at) {
    // A mistake at either end of a sequence must meet a heavy key there. So must a query that sees
    // only one end, or a sink would leave it weights that FP8 rounds to 0.
    const bool is_end = starts_sequence(at.row) || starts_sequence(at.row + 1) ||
                        at.row + 1 == p.keys || p.is_spare_key(at.batch, at.row + 1);
    const bool is_heavy = at.column >= first &&
                          (d.random.below(longest) < kHeavyKeys || (is_end && at.column % 2 == 0));
    const double step = ties ? 0 : kSteps.at(d.random.below(kSteps.size()));
    return (is_heavy ? step : kFarBelow) * descale_of(p, k_descale, Operand::k, at);
  });
  d.level = double(first) * kFarBelow * std::abs(unit * p.scale);
  d.sink_step = std::numbers::ln2;  // a sink may be the maximum that the weights are relative to
}

}  // namespace

void exact(Draft& d) {
  make_exact(d, false);
}

void exact_low(Draft& d) {
  make_exact(d, true);
}

}  // namespace attncheck
