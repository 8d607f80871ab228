#include "cases/files/problem_file.hpp"

#include <fmt/format.h>

#include <cmath>

#include "cases/files/names.hpp"
#include "cases/files/stored_type.hpp"
#include "oracle/visibility.hpp"
#include "support/wording.hpp"

namespace attncheck {
namespace {

std::vector<Index> without_ones(std::vector<Index> axes) {
  std::erase(axes, 1);
  return axes;
}

Tensor gather(const Array& array, const Shape& shape, const Strides& strides) {
  Tensor tensor(shape);
  for_each_position(shape, [&](const Position& at) { tensor[at] = array[strides.offset(at)]; });
  return tensor;
}

std::string sizes_text(const Problem& p) {
  return fmt::format(
      "B={}{}, H={}{}, Sq={}, Sk={}, D={}{}", p.sequences(), p.packed() ? " packed" : "", p.heads,
      p.kv_heads == p.heads ? "" : fmt::format(", Hkv={}", p.kv_heads), p.queries, p.keys,
      p.head_size, p.value_size == p.head_size ? "" : fmt::format(", Dv={}", p.value_size));
}

std::string masks_text(const Problem& p, const Array* mask, const Array* bias) {
  std::vector<std::string> masks;
  if (p.causal != Causal::none) masks.push_back(fmt::format("causal mask, {}", name_of(p.causal)));
  if (p.window.limited()) {
    masks.push_back(fmt::format("window ({}, {})", p.window.left, p.window.right));
  }
  if (mask != nullptr) {
    masks.push_back(fmt::format("mask of {}, true for a visible key", mask->shape_text()));
  }
  if (bias != nullptr) {
    masks.push_back(fmt::format("bias of {}, added to the scores", bias->shape_text()));
  }
  return masks.empty() ? "no mask" : fmt::format("{}", fmt::join(masks, "; "));
}

class Reader {
 public:
  Reader(Arrays arrays, const FileOptions& options, std::vector<std::string> ignored)
      : options_(options),
        ignored_(std::move(ignored)),
        arrays_(with_usual_names(std::move(arrays), file_.notes)) {
    std::ranges::sort(ignored_);
  }

  ProblemFile read() && {
    read_sizes_and_options();
    const Problem& p = file_.problem;
    Inputs& in = file_.inputs;
    in[Operand::bias] = read_bias();
    const Usage usage = find_usage(p, in);
    for (const Operand input : kChannelInputs) {
      if (pass_of(input) == Pass::backward && !find(input)) continue;
      in[input] = read_input(input, is_key_side(input) ? usage.keys : usage.queries);
    }
    for (const Operand output : kOutputs) {
      if (!find(output)) continue;
      if (is_gradient(output) && !in.backward()) {
        throw InputError("tensor '{}' cannot be judged without tensor 'do'", name_of(output));
      }
      file_.outputs[output] = has_channels(output) ? read_rows(output) : read_lse();
    }
    file_.layout = layout_;
    file_.reading =
        fmt::format("read as {}: {}; {}; {}", layout_.name(), sizes_text(p), name_of(p.dtype),
                    masks_text(p, find(Operand::mask), find(Operand::bias)));
    note_likely_mistakes();
    if (!ignored_.empty()) {
      file_.notes.push_back(fmt::format("ignored tensors: {}", fmt::join(ignored_, ", ")));
    }
    return std::move(file_);
  }

  void read_sizes_and_options() {
    layout_ = choose_layout();
    const DType type = settle_type(arrays_, options_.dtype);
    if (!options_.dtype) file_.narrower = narrower_type(arrays_);
    if (file_.narrower) {
      file_.notes.push_back(
          fmt::format("the inputs are fp32, but every value fits {0}; if the kernel's type is "
                      "that, pass {1}",
                      name_of(*file_.narrower), spell("dtype", name_of(*file_.narrower))));
    }
    const Shape q = shape_from(Operand::q);
    const Shape k = shape_from(Operand::k);
    Problem& p = file_.problem;
    p = {.batch = q.batch,
         .heads = q.heads,
         .kv_heads = k.heads,
         .queries = q.rows,
         .keys = k.rows,
         .head_size = q.columns,
         .value_size = shape_from(Operand::v).columns,
         .dtype = type};
    set_options(p, options_.values);
    if (q.size() == 0) throw InputError("tensor 'q' has no elements");
    if (p.kv_heads > 0 && p.heads % p.kv_heads != 0) {
      throw InputError(
          "read as {}, the {} heads of q are not a multiple of the {} heads of k and v{}",
          layout_.name(), p.heads, p.kv_heads, layout_hint());
    }
    if (is_packed()) {
      p.cu_seqlens_q = read_offsets(Operand::cu_seqlens_q);
      p.cu_seqlens_k = read_offsets(Operand::cu_seqlens_k);
    }
    validate(p, options_.rows);
    if (!find(Operand::alibi_slopes)) return;

    const Array& slopes = floats(Operand::alibi_slopes);
    if (slopes.shape != std::vector{p.heads} &&
        slopes.shape != std::vector{p.sequences(), p.heads}) {
      throw InputError("tensor 'alibi_slopes' has shape {}, but must be ({}) or ({}, {})",
                       slopes.shape_text(), p.heads, p.sequences(), p.heads);
    }
    for (Index i = 0; i < slopes.size(); ++i) {
      p.alibi_slopes.push_back(round_to(DType::fp32, slopes[i]));
    }
    validate(p, options_.rows);
  }

 private:
  [[nodiscard]] const Array* find(Operand operand) const {
    const auto found = arrays_.find(std::string(name_of(operand)));
    return found == arrays_.end() ? nullptr : &found->second;
  }

  [[nodiscard]] const Array& need(Operand operand) const {
    if (const Array* array = find(operand)) return *array;
    throw InputError("the file has no tensor '{}'{}", name_of(operand),
                     ignored_.empty() ? "" : fmt::format("; it has {}", fmt::join(ignored_, ", ")));
  }

  [[nodiscard]] const Array& floats(Operand operand) const {
    const Array& array = need(operand);
    if (!is_floating(array.dtype)) {
      throw InputError("tensor '{}' is {}, not a floating-point type", name_of(operand),
                       name_of(array.dtype));
    }
    return array;
  }

  [[nodiscard]] const Array& floats(Operand operand, const std::vector<Index>& axes) const {
    const Array& array = floats(operand);
    if (array.shape != axes) {
      throw InputError("tensor '{}' has shape {}, but the others, read as {}, call for ({}){}",
                       name_of(operand), array.shape_text(), layout_.name(), fmt::join(axes, ", "),
                       operand == Operand::lse ? layout_hint() : "");
    }
    return array;
  }

  [[nodiscard]] bool is_layout_assumed() const { return !options_.layout && layout_.rank == 4; }

  /// The end of a message about a shape that the other layout may explain.
  [[nodiscard]] std::string layout_hint() const {
    return is_layout_assumed() ? "; " + layout_advice() : "";
  }

  void note_likely_mistakes() {
    const Problem& p = file_.problem;
    // One head of PyTorch's reads as one key, for which O is V. The axes of LSE tell the two apart.
    const Array* lse = find(Operand::lse);
    const bool is_settled =
        lse != nullptr && lse->shape == std::vector{p.batch, p.heads, p.queries};
    if (is_layout_assumed() && p.keys == 1 && p.kv_heads > 1 && !is_settled) {
      file_.doubts.push_back(
          fmt::format("each query has only one key, so O is just V. If that is meant, pass {}; {}",
                      spell("layout", "bshd"), layout_advice()));
    }
    const Array* bias = find(Operand::bias);
    if (bias != nullptr && holds_only_0_and_1(*bias) &&
        std::ranges::count(file_.inputs[Operand::bias].values(), 1.0) > 0) {
      file_.notes.emplace_back(
          "the bias holds only 0 and 1, so it hides no key; a mask must be boolean");
    }
  }

  [[nodiscard]] bool is_packed() const {
    return find(Operand::cu_seqlens_q) || find(Operand::cu_seqlens_k);
  }

  [[nodiscard]] FileLayout choose_layout() const {
    const std::vector<Index>& q = need(Operand::q).shape;
    const std::vector<Index>& k = need(Operand::k).shape;
    if (q.size() < 2 || q.size() > 4 || k.size() != q.size()) {
      throw InputError("tensor 'q' has shape {} and 'k' {}, but both need 2, 3 or 4 axes",
                       need(Operand::q).shape_text(), need(Operand::k).shape_text());
    }
    if (q.size() != 3 || is_packed() || options_.layout) {
      return {options_.layout.value_or(Layout::bshd), q.size()};
    }
    // One head is far likelier than one query with one key.
    if (q[0] == 1 && k[0] == 1) return {Layout::bhsd, 3};
    if (q[1] == 1 && k[1] == 1) return {Layout::bshd, 3};
    throw InputError(
        "tensor 'q' has shape {}, which is ambiguous: pass {} if that is (H, S, D) or (B, S, D), "
        "or {} if it is (S, H, D)",
        need(Operand::q).shape_text(), spell("layout", "bhsd"), spell("layout", "bshd"));
  }

  [[nodiscard]] Shape shape_from(Operand operand) const {
    if (floats(operand).shape.size() == layout_.rank) return layout_.shape(need(operand).shape);
    throw InputError("tensor '{}' has shape {}, but must be {}", name_of(operand),
                     need(operand).shape_text(), layout_.name());
  }

  /// Reads an operand that has channels.
  [[nodiscard]] Tensor read_rows(Operand operand) const {
    const Shape shape = shape_of(file_.problem, operand);
    return gather(floats(operand, layout_.axes(operand, shape)), shape,
                  layout_.strides(operand, shape));
  }

  /// LSE may be (B, H, S) or (B, S, H), with or without axes of 1.
  [[nodiscard]] Tensor read_lse() const {
    const Array& array = floats(Operand::lse);
    const Shape s = file_.problem.row_shape();
    const std::vector<Index> usual = layout_.axes(Operand::lse, s);
    const bool heads_first = without_ones(array.shape) == without_ones(usual);
    const bool heads_last = without_ones(array.shape) == without_ones({s.batch, s.rows, s.heads});
    if (heads_first && heads_last && s.heads > 1 && s.rows > 1 && array.shape != usual &&
        layout_.layout == Layout::bshd) {
      throw InputError(
          "tensor 'lse' has shape {}, which is ambiguous with as many heads as rows: save it as "
          "(B, H, S)",
          array.shape_text());
    }
    if (!heads_first && heads_last) return gather(array, s, packed_strides(s, Layout::bshd));
    return gather(heads_first ? array : floats(Operand::lse, usual), s,
                  packed_strides(s, Layout::bhsd));
  }

  [[nodiscard]] std::vector<Index> read_offsets(Operand operand) const {
    const Array& array = need(operand);
    if (array.shape.size() != 1 || array.size() == 0 ||
        (array.dtype != DType::int32 && array.dtype != DType::int64)) {
      throw InputError("tensor '{}' must be a list of int32 or int64 offsets", name_of(operand));
    }
    std::vector<Index> offsets(array.size());
    for (Index i = 0; i < array.size(); ++i) {
      offsets[i] = Index(std::clamp(array[i], -0x1p62, 0x1p62));
    }
    return offsets;
  }

  /// Axes are matched from the last, as NumPy broadcasts.
  [[nodiscard]] Tensor read_broadcast(Operand operand) const {
    const Array& array = need(operand);
    const Problem& p = file_.problem;
    if (p.packed()) {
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
              : layout_hint());
    }
    const Shape shape{axes[0], axes[1], axes[2], axes[3]};
    return gather(array, shape, packed_strides(shape, Layout::bhsd));
  }

  /// The bias, with the mask folded in as -inf. Absent if the file has neither.
  [[nodiscard]] Tensor read_bias() const {
    if (!find(Operand::mask) && !find(Operand::bias)) return {};
    if (find(Operand::mask) && is_floating(need(Operand::mask).dtype)) {
      throw InputError(
          "tensor 'mask' must be boolean, with true for a visible key; give one of 0.0 and 1.0 as "
          "mask.bool(), and name an additive mask 'bias'");
    }
    if (find(Operand::bias)) std::ignore = floats(Operand::bias);
    const Tensor mask =
        find(Operand::mask) ? read_broadcast(Operand::mask) : Tensor({1, 1, 1, 1}, 1);
    const Tensor bias =
        find(Operand::bias) ? read_broadcast(Operand::bias) : Tensor({1, 1, 1, 1}, 0);
    if (!std::ranges::all_of(mask.values(), [](double x) { return x == 0 || x == 1; })) {
      throw InputError("tensor 'mask' has values other than 0 and 1");
    }

    const auto longer = [&](Index Shape::* axis) {
      return mask.shape().*axis == 1 ? bias.shape().*axis : mask.shape().*axis;
    };
    const Shape shape{longer(&Shape::batch), longer(&Shape::heads), longer(&Shape::rows),
                      longer(&Shape::columns)};
    if (double(shape.batch * shape.heads) * double(shape.rows * shape.columns) >
        double(kMaxElements)) {
      throw InputError("tensors 'mask' and 'bias' together span more than {} elements",
                       kMaxElements);
    }
    Tensor both(shape);
    for_each_position(shape, [&](const Position& at) {
      both[at] = mask.broadcast(at) == 0 ? -HUGE_VAL : bias.broadcast(at);
      if (!(both[at] <= format_of(DType::fp32).max)) {
        throw InputError("tensor 'bias' holds {}, but must be a finite float32 or -inf", both[at]);
      }
    });
    return both;
  }

  /// `used` is not zero for the rows that take part in the problem.
  Tensor read_input(Operand operand, const RowFlags& used) {
    const DType type = dtype_of(file_.problem, operand);
    const std::string_view name = name_of(operand);
    Tensor tensor = read_rows(operand);
    Index rounded = 0;
    Index cleared = 0;
    for_each_position(tensor.shape(), [&](const Position& at) {
      const double given = std::exchange(tensor[at], round_to(type, tensor[at]));
      if (std::isfinite(tensor[at])) {
        rounded += Index(tensor[at] != given);
      } else if (used[{at.batch, at.head, at.row}] == 0) {
        tensor[at] = 0;
        ++cleared;
      } else {
        throw InputError("tensor '{}' holds {} at {}, which is not finite in {}", name, given,
                         position_text(at), name_of(type));
      }
    });
    if (rounded > 0) {
      file_.notes.push_back(
          fmt::format("{} values of '{}' were rounded to {}", rounded, name, name_of(type)));
    }
    if (cleared > 0) {
      file_.notes.push_back(fmt::format(
          "{} non-finite values of '{}' are wholly masked, and were taken as 0", cleared, name));
    }
    return tensor;
  }

  const FileOptions& options_;
  ProblemFile file_;
  std::vector<std::string> ignored_;
  Arrays arrays_;
  FileLayout layout_;
};

}  // namespace

void validate_sizes(Arrays arrays, const FileOptions& options) {
  Reader(std::move(arrays), options, {}).read_sizes_and_options();
}

std::string layout_advice() {
  return fmt::format("if the tensors are (B, H, S, D), as PyTorch's are, pass {}",
                     spell("layout", "bhsd"));
}

ProblemFile read_problem(Arrays arrays, const FileOptions& options,
                         std::vector<std::string> ignored) {
  return Reader(std::move(arrays), options, std::move(ignored)).read();
}

}  // namespace attncheck
