// Makes a case's inputs: its pattern shapes normal values, which are then rounded, and made to
// agree wherever two rows or two tensors share their memory.

#include <numeric>

#include "cases/cache_layout.hpp"
#include "cases/draft.hpp"
#include "cases/masks.hpp"
#include "cases/patterns.hpp"

namespace attncheck {
namespace {

// How far each head's sink is from a typical LSE, so that it takes from a tenth to most of a row.
constexpr std::array kSinkOffsets{0.0, -2.0, 1.5, -1.0, 0.5};
constexpr std::array kFarSinkOffsets{0.0, 100.0, -100.0};

void round_all(Tensor& tensor, DType type) {
  // An unusual scale can ask for more than the type holds.
  const double max = format_of(type).max;
  for (double& x : tensor.values()) x = round_to(type, std::clamp(x, -max, max));
}

/// Each takes the largest value to between a quarter of E4M3's range and all of it.
Tensor descales_for(const Problem& p, const Tensor& values, Random& random) {
  double largest = 1;
  for (const double x : values.values()) largest = std::max(largest, std::abs(x));
  Tensor descales({p.sequences(), p.kv_heads, 1, 1});
  for (double& x : descales.values()) {
    x = round_to(DType::fp32,
                 largest / format_of(DType::e4m3).max * std::exp2(2 * random.uniform()));
  }
  if (p.scalar_descales) std::ranges::fill(descales.values(), descales[{}]);
  return descales;
}

void share_memory(const Case& c, Tensor& k, Tensor& v) {
  const Problem& p = c.problem;
  const bool expanded = c.placement.kind == Placement::Kind::expanded;
  for (Tensor* tensor : {&k, &v}) {
    if (expanded) {
      edit(*tensor,
           [&](double, const Position& at) { return (*tensor)[{at.batch, 0, at.row, at.column}]; });
    }
    for (Index s = 1; s < p.sequences(); ++s) {
      for_each_position(
          {1, p.kv_heads, shared_keys(p, s), tensor->shape().columns}, [&](const Position& at) {
            (*tensor)[{p.packed() ? 0 : s, at.head, p.keys_of(s).begin + at.row, at.column}] =
                (*tensor)[at];
          });
    }
  }
  if (p.cache.v_in_k) edit(v, [&](double, const Position& at) { return k[at]; });
}

void round_channels(const Case& c, Draft& d) {
  const Problem& p = c.problem;
  Inputs& in = d.inputs;
  for (const auto& [operand, descale] : kDescales) {
    if (has_operand(p, descale) && !in[descale]) {
      in[descale] = descales_for(p, in[operand], d.random);
    }
    remove_descales(p, in[descale], operand, in[operand]);
  }
  if (p.cache.v_in_k) in[Operand::v_descale] = in[Operand::k_descale];
  share_memory(c, d.k, d.v);
  for (const Operand input : kChannelInputs) round_all(in[input], dtype_of(p, input));
  for (const auto& [operand, descale] : kDescales) {
    apply_descales(p, in[descale], operand, in[operand]);
  }
}

/// They fit the type of O too, since many kernels hold them in that.
Tensor make_sinks(const Draft& d) {
  const Problem& p = d.problem;
  const std::span<const double> offsets =
      d.far_sinks ? std::span<const double>(kFarSinkOffsets) : kSinkOffsets;
  const double typical = std::log(double(std::clamp<Index>(p.keys / p.sequences(), 1, 32)));
  Tensor sinks(shape_of(p, Operand::sinks));
  edit(sinks, [&](double, const Position& at) {
    const double above = typical + offsets[at.head % offsets.size()] + d.random.normal() / 2;
    return d.level + (d.sink_step > 0 ? d.sink_step * std::round(above / d.sink_step) : above);
  });
  round_all(sinks, p.output_type());
  return sinks;
}

/// The pattern's scores become the parts' LSE.
Tensor take_scores(Draft& d) {
  Tensor scores(d.problem.score_shape());
  edit(scores, [&](double, const Position& at) {
    const auto q = d.q.row(at.batch, at.head, 0);
    return d.problem.scale * std::inner_product(q.begin(), q.end(),
                                                d.k.row(at.batch, at.head, at.column).begin(), 0.0);
  });
  for (Tensor* tensor : {&d.q, &d.k}) std::ranges::fill(tensor->values(), 0);
  return scores;
}

}  // namespace

Inputs make_inputs(const Case& c, std::uint64_t seed) {
  const Problem& p = c.problem;
  Random random(seed, c.id());
  Inputs in;
  for (const Operand input : kChannelInputs) in[input] = random.normal(shape_of(p, input));
  Draft d{p, in, random};
  pattern_named(c.pattern).shape(d);
  round_channels(c, d);

  if (p.is_forward_only()) in[Operand::d_o] = {};
  if (p.sinks) in[Operand::sinks] = make_sinks(d);
  if (p.bias) {
    in[Operand::bias] = p.is_merge() ? take_scores(d) : random.normal(shape_of(p, Operand::bias));
    round_all(in[Operand::bias], dtype_of(p, Operand::bias));
  }
  hide_keys(c, random, in);
  if (p.is_merge()) {
    edit(d.v, [&](double x, const Position& at) {
      return in.hides({at.batch, at.head, 0, at.row}) ? 0 : x;
    });
  }
  return in;
}

}  // namespace attncheck
