#include "cases/files/merge_file.hpp"

#include "cases/files/input_rows.hpp"
#include "cases/files/stored_type.hpp"
#include "oracle/merge.hpp"
#include "support/wording.hpp"

namespace attncheck {
namespace {

constexpr std::array kMergeOperands{Operand::o_parts, Operand::lse_parts, Operand::o, Operand::lse};

void refuse_other_operands(const OperandArrays& saved) {
  for (const Operand operand : kOperands) {
    if (!saved.has(operand) || std::ranges::count(kMergeOperands, operand) > 0) continue;
    throw InputError("tensor '{}' has no part in a merge, which has o_parts, lse_parts, o and lse",
                     name_of(operand));
  }
}

void refuse_options(const OptionValues& given, Problem problem) {
  set_options(problem, given);
  for (const Option& option : all_options()) {
    if (option.is_used(problem)) throw InputError("{} has no part in a merge", spell(option.name));
  }
}

/// The LSE of each part, as (N B, H, Sq).
Tensor read_lse_parts(OperandArrays saved, Index parts, const Shape& rows) {
  const Array& array = saved.floats(Operand::lse_parts);
  if (array.shape.empty() || array.shape[0] != parts) {
    throw InputError(
        "tensor 'lse_parts' has shape {}, but 'o_parts' has {} parts on its first axis",
        array.shape_text(), parts);
  }
  // One part at a time, since a part may have any of the shapes of LSE.
  const Array whole = array;
  Array& part = *saved.find(Operand::lse_parts);
  part.shape.erase(part.shape.begin());
  const Index bytes = std::ssize(whole.bytes) / parts;
  Tensor all({parts * rows.batch, rows.heads, rows.rows, 1});
  for (Index n = 0; n < parts; ++n) {
    part.bytes = whole.bytes.part(n * bytes, bytes);
    try {
      std::ranges::copy(saved.per_query(Operand::lse_parts, rows).values(),
                        all.values().begin() + n * rows.size());
    } catch (const InputError& error) {
      throw InputError("after its axis of parts, {}", error.what());
    }
  }
  return all;
}

double natural_lse(double given, const Conventions& conventions, Index part) {
  if (std::isfinite(round_to(DType::fp32, given))) return given / conventions.lse_unit();
  if (given == -HUGE_VAL || given == conventions.empty_row_lse) return -HUGE_VAL;
  throw InputError(
      "tensor 'lse_parts' holds {} in part {}, but must be a finite float32, or -inf for an empty "
      "part{}",
      given, part,
      given == HUGE_VAL ? "; if inf marks an empty part, pass " + spell("empty_lse", "inf") : "");
}

void read_parts(const OperandArrays& saved, const FileOptions& options, const Shape& shape,
                ProblemFile& file) {
  const Problem& p = file.problem;
  const Tensor lse = read_lse_parts(saved, p.keys, as_called(p).row_shape());
  // Split kernels keep their parts in float32, but a subject is given them in its own type.
  const Array& array = saved.need(Operand::o_parts);
  const bool stay_wide = array.dtype == DType::fp32 && options.purpose != Purpose::run;
  InputRows rows(Operand::o_parts, array, shape, saved.layout.layout,
                 stay_wide ? DType::fp32 : p.dtype);
  Inputs& in = file.inputs;
  for (const Operand operand : {Operand::q, Operand::k, Operand::v, Operand::bias}) {
    in[operand] = Tensor(shape_of(p, operand));
  }
  for_each_row(p.value_shape(), [&](Index b, Index head, Index part) {
    const Position query = p.in_whole({b, head});
    const Position at{part * p.batch + b, query.head, query.row};
    const double score = natural_lse(lse[at], options.conventions, part);
    in[Operand::bias][{b, head, 0, part}] = score;
    if (score != -HUGE_VAL) rows.read(at, true, in[Operand::v].row(b, head, part));
  });
  rows.add_notes(file.notes);
}

}  // namespace

void read_merge(OperandArrays& saved, const FileOptions& options, ProblemFile& file) {
  refuse_other_operands(saved);
  const DType type = settle_merge_type(saved, options.dtype);
  const Array& parts = saved.floats(Operand::o_parts);
  if (parts.shape.size() < 4 || parts.shape.size() > 5 || parts.size() == 0) {
    throw InputError(
        "tensor 'o_parts' has shape {}, but must be (N, B, Sq, H, Dv) or (N, Sq, H, Dv), and not "
        "empty",
        parts.shape_text());
  }
  saved.layout = {options.layout.value_or(Layout::bshd), parts.shape.size() - 1};
  saved.is_layout_assumed = !options.layout && saved.layout.rank == 4;
  const Shape o = saved.layout.shape({parts.shape.begin() + 1, parts.shape.end()});
  Problem& p = file.problem = as_merge({.batch = o.batch,
                                        .heads = o.heads,
                                        .queries = o.rows,
                                        .keys = parts.shape[0],
                                        .head_size = o.columns,
                                        .value_size = o.columns,
                                        .dtype = type,
                                        .scale = default_scale(o.columns)});
  refuse_options(options.values, p);
  validate(p);
  read_parts(saved, options, {p.keys * o.batch, o.heads, o.rows, o.columns}, file);

  Outputs& out = file.outputs;
  if (saved.has(Operand::o)) {
    out[Operand::o] = saved.rows(Operand::o, o);
    out[Operand::o].reshape(p.output_shape());
  }
  if (saved.has(Operand::lse)) {
    out[Operand::lse] = saved.per_query(Operand::lse, as_called(p).row_shape());
    out[Operand::lse].reshape(p.row_shape());
  }
}

}  // namespace attncheck
