#include "cases/files/problem_file.hpp"

#include <fmt/format.h>

#include <cmath>

#include "cases/files/arrays.hpp"
#include "cases/files/file_layout.hpp"
#include "oracle/visibility.hpp"

namespace attncheck {
namespace {

constexpr std::array<std::string_view, 9> kInputNames{
    "q", "k", "v", "do", "mask", "bias", "alibi_slopes", "cu_seqlens_q", "cu_seqlens_k"};

/// Whether people use this name for that output.
bool is_other_name(const std::string& name, Output output) {
  constexpr PerOutput<std::string_view> kNames{" o out output attn_out attn_output ",
                                               " lse softmax_lse logsumexp ",
                                               " dq d_q grad_q q_grad q.grad dquery grad_query ",
                                               " dk d_k grad_k k_grad k.grad dkey grad_key ",
                                               " dv d_v grad_v v_grad v.grad dvalue grad_value "};
  return kNames[output].find(fmt::format(" {} ", lower_case(name))) != std::string_view::npos;
}

Tensor gather(const Array& array, const Shape& shape, const Strides& strides) {
  Tensor tensor(shape);
  for_each_position(shape, [&](const Position& at) { tensor[at] = array[strides.offset(at)]; });
  return tensor;
}

class Reader {
 public:
  Reader(const std::filesystem::path& path, const FileOptions& options, SavedOutputs saved)
      : options_(options),
        saved_(saved),
        arrays_(read_arrays(path,
                            [&](const std::string& name) {
                              const bool is_output = std::ranges::any_of(
                                  kOutputs, [&](Output o) { return name_of(o) == name; });
                              const bool is_input =
                                  std::ranges::find(kInputNames, name) != kInputNames.end();
                              if (!is_input && !is_output) ignored_.push_back(name);
                              return is_input || (is_output && saved == SavedOutputs::read);
                            })),
        layout_{options.layout, find("cu_seqlens_q") || find("cu_seqlens_k")} {
    std::ranges::sort(ignored_);
  }

  ProblemFile read() && {
    read_problem();
    const Problem& p = file_.problem;
    Inputs& in = file_.inputs;
    in.bias = read_bias();
    const Usage usage = find_usage(p, in);
    in.q = read_input("q", p.query_shape(), usage.queries);
    in.k = read_input("k", p.key_shape(), usage.keys);
    in.v = read_input("v", p.value_shape(), usage.keys);
    if (find("do")) in.d_o = read_input("do", p.output_shape(), usage.queries);

    for (const Output output : kOutputs) {
      const std::string name(name_of(output));
      if (!find(name)) {
        if (saved_ == SavedOutputs::read) refuse_other_names(output);
        continue;
      }
      if (is_gradient(output) && !in.d_o) {
        throw InputError("tensor '{}' cannot be judged without tensor 'do'", name);
      }
      const Shape shape = shape_of(p, output);
      file_.outputs[output] = gather(floats(name, layout_.axes(p, output)), shape,
                                     layout_.strides(shape, output == Output::lse));
    }
    if (!ignored_.empty()) {
      file_.notes.push_back(fmt::format("ignored tensors: {}", fmt::join(ignored_, ", ")));
    }
    return std::move(file_);
  }

 private:
  [[nodiscard]] const Array* find(const std::string& name) const {
    const auto found = arrays_.find(name);
    return found == arrays_.end() ? nullptr : &found->second;
  }

  /// Ignoring an output would let the file pass on the others.
  void refuse_other_names(Output output) const {
    for (const std::string& name : ignored_) {
      if (!is_other_name(name, output)) continue;
      throw InputError("tensor '{}' would not be judged: name it '{}'", name, name_of(output));
    }
  }

  [[nodiscard]] const Array& need(const std::string& name) const {
    if (const Array* array = find(name)) return *array;
    throw InputError("the file has no tensor '{}'{}", name,
                     ignored_.empty() ? "" : fmt::format("; it has {}", fmt::join(ignored_, ", ")));
  }

  [[nodiscard]] const Array& floats(const std::string& name) const {
    const Array& array = need(name);
    if (!float_type(array.element)) {
      throw InputError("tensor '{}' is {}, not a floating-point type", name,
                       name_of(array.element));
    }
    return array;
  }

  [[nodiscard]] const Array& floats(const std::string& name, const std::vector<Index>& axes) const {
    const Array& array = floats(name);
    if (array.shape != axes) {
      throw InputError("tensor '{}' has shape {}, but the others, read as {}, call for ({})", name,
                       array.shape_text(), layout_.name(), fmt::join(axes, ", "));
    }
    return array;
  }

  [[nodiscard]] Shape shape_from(const std::string& name) const {
    std::vector<Index> axes = floats(name).shape;
    if (layout_.packed) axes.insert(axes.begin(), 1);
    if (axes.size() != 4) {
      throw InputError("tensor '{}' has shape {}, but must be {}", name, need(name).shape_text(),
                       layout_.name());
    }
    if (layout_.layout == Layout::bshd) std::swap(axes[1], axes[2]);
    return {axes[0], axes[1], axes[2], axes[3]};
  }

  [[nodiscard]] DType kernel_type() const {
    if (options_.dtype) return *options_.dtype;
    const Element element = floats("q").element;
    for (const char* name : {"k", "v", "do"}) {
      if (find(name) && need(name).element != element) {
        throw InputError("tensor '{}' is {}, but 'q' is {}; give the kernel's type with --dtype",
                         name, name_of(need(name).element), name_of(element));
      }
    }
    const DType type = float_type(element).value_or(DType::fp64);
    if (type == DType::fp64) {
      throw InputError("tensor 'q' is fp64; give the kernel's type with --dtype");
    }
    return type;
  }

  [[nodiscard]] std::vector<Index> read_offsets(const std::string& name) const {
    const Array& array = need(name);
    if (array.shape.size() != 1 || array.size() == 0 ||
        (array.element != Element::int32 && array.element != Element::int64)) {
      throw InputError("tensor '{}' must be a list of int32 or int64 offsets", name);
    }
    std::vector<Index> offsets(array.size());
    for (Index i = 0; i < array.size(); ++i) {
      offsets[i] = Index(std::clamp(array[i], -0x1p62, 0x1p62));
    }
    return offsets;
  }

  void read_problem() {
    const Shape q = shape_from("q");
    const Shape k = shape_from("k");
    Problem& p = file_.problem;
    p = {.batch = q.batch,
         .heads = q.heads,
         .kv_heads = k.heads,
         .queries = q.rows,
         .keys = k.rows,
         .head_size = q.columns,
         .value_size = shape_from("v").columns,
         .dtype = kernel_type(),
         .causal = options_.causal,
         .scale = options_.scale.value_or(default_scale(q.columns)),
         .window = options_.window,
         .softcap = options_.softcap};
    if (q.size() == 0) throw InputError("tensor 'q' has no elements");
    if (layout_.packed) {
      p.cu_seqlens_q = read_offsets("cu_seqlens_q");
      p.cu_seqlens_k = read_offsets("cu_seqlens_k");
    }
    validate(p);
    if (!find("alibi_slopes")) return;

    const Array& slopes = floats("alibi_slopes");
    if (slopes.shape != std::vector{p.heads} &&
        slopes.shape != std::vector{p.sequences(), p.heads}) {
      throw InputError("tensor 'alibi_slopes' has shape {}, but must be ({}) or ({}, {})",
                       slopes.shape_text(), p.heads, p.sequences(), p.heads);
    }
    for (Index i = 0; i < slopes.size(); ++i) {
      p.alibi_slopes.push_back(round_to(DType::fp32, slopes[i]));
    }
    validate(p);
  }

  /// Axes are matched from the last, as NumPy broadcasts.
  [[nodiscard]] Tensor read_broadcast(const std::string& name) const {
    const Array& array = need(name);
    const Problem& p = file_.problem;
    if (p.packed()) throw InputError("tensor '{}' cannot be used with cu_seqlens", name);
    const std::array full{p.batch, p.heads, p.queries, p.keys};
    std::vector<Index> axes = array.shape;
    while (axes.size() < full.size()) axes.insert(axes.begin(), 1);
    if (!std::ranges::equal(axes, full, [](Index a, Index f) { return a == 1 || a == f; })) {
      throw InputError(
          "tensor '{}' has shape {}, which does not broadcast to (B, H, Sq, Sk) = ({})", name,
          array.shape_text(), fmt::join(full, ", "));
    }
    const Shape shape{axes[0], axes[1], axes[2], axes[3]};
    return gather(array, shape, packed_strides(shape, Layout::bhsd));
  }

  /// The bias, with the mask folded in as -inf.
  [[nodiscard]] std::optional<Tensor> read_bias() const {
    if (!find("mask") && !find("bias")) return std::nullopt;
    if (find("mask") && float_type(need("mask").element)) {
      throw InputError(
          "tensor 'mask' must be boolean, with true for a visible key; "
          "name an additive mask 'bias'");
    }
    if (find("bias")) std::ignore = floats("bias");
    const Tensor mask = find("mask") ? read_broadcast("mask") : Tensor({1, 1, 1, 1}, 1);
    const Tensor bias = find("bias") ? read_broadcast("bias") : Tensor({1, 1, 1, 1}, 0);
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
  Tensor read_input(const std::string& name, const Shape& shape, const RowFlags& used) {
    const DType type = file_.problem.dtype;
    Tensor tensor = gather(floats(name, layout_.axes(shape)), shape, layout_.strides(shape, false));
    Index rounded = 0;
    Index cleared = 0;
    for_each_position(shape, [&](const Position& at) {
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
  SavedOutputs saved_;
  std::vector<std::string> ignored_;
  Arrays arrays_;
  FileLayout layout_;
  ProblemFile file_;
};

}  // namespace

ProblemFile read_problem_file(const std::filesystem::path& path, const FileOptions& options,
                              SavedOutputs saved) {
  return Reader(path, options, saved).read();
}

}  // namespace attncheck
