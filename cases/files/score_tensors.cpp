#include "cases/files/score_tensors.hpp"

#include <fmt/ranges.h>

#include "support/wording.hpp"

namespace attncheck {
namespace {

/// Axes are matched from the last, as NumPy broadcasts.
Tensor read_broadcast(const OperandArrays& saved, const Problem& p, Operand operand) {
  const Array& array = saved.need(operand);
  if (p.packed() && operand != Operand::keep) {
    throw InputError("tensor '{}' cannot be used with cu_seqlens", name_of(operand));
  }
  const std::array full{p.batch, p.heads, p.queries, p.keys};
  std::vector<Index> axes = array.shape;
  while (axes.size() < full.size()) axes.insert(axes.begin(), 1);
  if (!std::ranges::equal(axes, full, [](Index a, Index f) { return a == 1 || a == f; })) {
    throw InputError(
        "tensor '{}' has shape {}, which does not broadcast to (B, H, Sq, Sk) = ({}){}",
        name_of(operand), array.shape_text(), fmt::join(full, ", "),
        array.shape == std::vector{p.batch, p.keys}
            ? "; give a padding mask of (B, Sk) as mask[:, None, None, :]"
            : saved.layout_hint());
  }
  const Shape shape{axes[0], axes[1], axes[2], axes[3]};
  return gather(array, shape, packed_strides(shape, Layout::bhsd));
}

Tensor read_flags(const OperandArrays& saved, const Problem& p, Operand operand,
                  std::string_view advice) {
  if (is_floating(saved.need(operand).dtype)) {
    throw InputError("tensor '{}' must be boolean, with true for {}", name_of(operand), advice);
  }
  Tensor flags = read_broadcast(saved, p, operand);
  if (!std::ranges::all_of(flags.values(), [](double x) { return x == 0 || x == 1; })) {
    throw InputError("tensor '{}' has values other than 0 and 1", name_of(operand));
  }
  return flags;
}

/// The shape that both broadcast to.
Shape joint_shape(const Shape& a, const Shape& b) {
  const auto pick = [&](Index Shape::* axis) { return a.*axis == 1 ? b.*axis : a.*axis; };
  return {pick(&Shape::batch), pick(&Shape::heads), pick(&Shape::rows), pick(&Shape::columns)};
}

/// A bias may hold anything where the mask hides the key.
void clean_bias(const Tensor& mask, Tensor& bias) {
  const auto is_bad = [most = format_of(DType::fp32).max](double x) { return !(x <= most); };
  if (std::ranges::none_of(bias.values(), is_bad)) return;
  for_each_position(
      mask ? joint_shape(mask.shape(), bias.shape()) : bias.shape(), [&](const Position& at) {
        if (!is_bad(bias.broadcast(at)) || (mask && mask.broadcast(at) == 0)) return;
        throw InputError("tensor 'bias' holds {}, but must be a finite float32 or -inf",
                         bias.broadcast(at));
      });
  std::ranges::replace_if(bias.values(), is_bad, -HUGE_VAL);
}

/// A kernel may leave dBias unsummed along axes that the bias is repeated on. That is the gradient
/// of the repeated bias.
void read_bias_gradient(const OperandArrays& saved, ProblemFile& file) {
  Tensor& bias = file.inputs[Operand::bias];
  if (!bias) throw InputError("tensor 'dbias' cannot be judged without tensor 'bias'");
  const Array& array = saved.floats(Operand::dbias);
  const Tensor& gradient = file.outputs[Operand::dbias] =
      read_broadcast(saved, file.problem, Operand::dbias);
  if (joint_shape(gradient.shape(), bias.shape()) != gradient.shape()) {
    throw InputError("tensor 'dbias' has shape {}, but 'bias' has {}", array.shape_text(),
                     saved.need(Operand::bias).shape_text());
  }
  Tensor repeated(gradient.shape());
  for_each_position(gradient.shape(),
                    [&](const Position& at) { repeated[at] = bias.broadcast(at); });
  bias = std::move(repeated);
}

void read_keep_mask(const OperandArrays& saved, ProblemFile& file) {
  const bool drops = file.problem.dropout > 0;
  if (drops && !saved.has(Operand::keep)) {
    throw InputError("{} needs the tensor 'keep', which is true for each weight that was kept",
                     spell("dropout"));
  }
  if (!drops) return;
  file.inputs[Operand::keep] =
      read_flags(saved, file.problem, Operand::keep, "a weight that is kept");
}

}  // namespace

void read_score_tensors(const OperandArrays& saved, Purpose purpose, ProblemFile& file) {
  Problem& p = file.problem;
  Tensor& mask = file.inputs[Operand::mask];
  Tensor& bias = file.inputs[Operand::bias];
  if (saved.has(Operand::mask)) {
    mask = read_flags(saved, p, Operand::mask,
                      "a visible key; give one of 0.0 and 1.0 as mask.bool(), and name an additive "
                      "mask 'bias'");
    p.mask = axes_of(mask.shape());
  }
  if (saved.has(Operand::bias)) {
    file.bias_axes = saved.floats(Operand::bias).shape;
    bias = read_broadcast(saved, p, Operand::bias);
    clean_bias(mask, bias);
  }
  if (saved.has(Operand::dbias)) read_bias_gradient(saved, file);
  if (bias) p.bias = axes_of(bias.shape());

  if (saved.has(Operand::keep) && p.dropout == 0) {
    throw InputError("tensor 'keep' needs the rate that it was drawn at: pass {}",
                     spell("dropout"));
  }
  if (purpose != Purpose::run) {
    read_keep_mask(saved, file);
  } else if (saved.has(Operand::keep)) {
    file.notes.emplace_back("tensor 'keep' was not used, since the kernel draws its own");
  }
}

}  // namespace attncheck
