#include "cases/files/head_tensors.hpp"

namespace attncheck {
namespace {

void read_slopes(const OperandArrays& saved, Problem& p) {
  const Array& slopes = saved.floats(Operand::alibi_slopes);
  if (slopes.shape != std::vector{p.heads} && slopes.shape != std::vector{p.sequences(), p.heads}) {
    throw InputError("tensor 'alibi_slopes' has shape {}, but must be ({}) or ({}, {})",
                     slopes.shape_text(), p.heads, p.sequences(), p.heads);
  }
  for (Index i = 0; i < slopes.size(); ++i) {
    const double slope = round_to(DType::fp32, slopes[i]);
    if (!std::isfinite(slope)) {
      throw InputError("alibi_slopes has a value that is not a finite float32");
    }
    p.alibi_slopes.push_back(slope);
  }
}

Tensor read_per_sink(const OperandArrays& saved, const Problem& p, Operand operand) {
  const Array& array = saved.floats(operand);
  if (array.shape != std::vector{p.heads}) {
    throw InputError("tensor '{}' has shape {}, but must be ({}), one for each head of q{}",
                     name_of(operand), array.shape_text(), p.heads, saved.layout_hint());
  }
  return gather(array, {1, p.heads, 1, 1}, {.head = 1});
}

Tensor read_sinks(const OperandArrays& saved, const Problem& p) {
  Tensor sinks = read_per_sink(saved, p, Operand::sinks);
  for (Index h = 0; h < p.heads; ++h) {
    const double sink = sinks[{0, h}];
    if (sink == -HUGE_VAL || std::isfinite(round_to(DType::fp32, sink))) continue;
    throw InputError(
        "tensor 'sinks' holds {} for head {}, but must be a finite float32, or -inf for no sink",
        sink, h);
  }
  return sinks;
}

Tensor read_descales(const OperandArrays& saved, const Problem& p, Operand operand) {
  const Array& array = saved.floats(operand);
  std::vector<Index> axes = array.shape;
  while (axes.size() < 2) axes.insert(axes.begin(), 1);
  if (!std::ranges::equal(axes, std::array{p.sequences(), p.kv_heads},
                          [](Index axis, Index full) { return axis == 1 || axis == full; })) {
    throw InputError(
        "tensor '{0}' has shape {1}, but must be (B, Hkv) = ({2}, {3}), ({3}) or a scalar",
        name_of(operand), array.shape_text(), p.sequences(), p.kv_heads);
  }
  Tensor descales = gather(array, shape_of(p, operand),
                           {.batch = axes[0] == 1 ? 0 : axes[1], .head = Index(axes[1] != 1)});
  for (double& x : descales.values()) {
    const double given = x;
    x = round_to(DType::fp32, given);
    if (!std::isfinite(x)) {
      throw InputError("tensor '{}' holds {}, but a descale must be a finite float32",
                       name_of(operand), given);
    }
  }
  return descales;
}

/// Once a file has one descale, the other FP8 tensors get 1.
void read_all_descales(const OperandArrays& saved, ProblemFile& file) {
  Problem& p = file.problem;
  bool are_scalars = true;
  for (const auto& [operand, descale] : kDescales) {
    if (!saved.has(descale)) continue;
    if (!is_fp8(dtype_of(p, operand))) {
      throw InputError("tensor '{}' is for an FP8 '{}', but that is {}", name_of(descale),
                       name_of(operand), name_of(dtype_of(p, operand)));
    }
    p.descales = true;
    are_scalars &= saved.need(descale).size() == 1;
  }
  p.scalar_descales = p.descales && are_scalars;
  for (const auto& [operand, descale] : kDescales) {
    if (!has_operand(p, descale)) continue;
    file.inputs[descale] =
        saved.has(descale) ? read_descales(saved, p, descale) : Tensor(shape_of(p, descale), 1);
  }
}

}  // namespace

void read_head_tensors(const OperandArrays& saved, ProblemFile& file) {
  Problem& p = file.problem;
  if (saved.has(Operand::alibi_slopes)) read_slopes(saved, p);
  p.sinks = saved.has(Operand::sinks);
  if (p.sinks) file.inputs[Operand::sinks] = read_sinks(saved, p);
  if (saved.has(Operand::dsinks)) {
    if (!p.sinks) throw InputError("tensor 'dsinks' cannot be judged without tensor 'sinks'");
    file.outputs[Operand::dsinks] = read_per_sink(saved, p, Operand::dsinks);
  }
  read_all_descales(saved, file);
}

}  // namespace attncheck
