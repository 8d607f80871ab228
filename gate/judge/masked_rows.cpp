#include "gate/judge/masked_rows.hpp"

#include <fmt/ranges.h>

#include "cases/files/slices.hpp"
#include "oracle/value_range.hpp"

namespace attncheck {
namespace {

// The mildest mask in common use is BERT's -10,000, which is this in bf16.
constexpr double kMasking = -9984;

// Above this, float32 keeps enough of a score beside the bias for the row to have a useful bound.
// That takes in finfo(float16).min.
constexpr double kResolved = -0x1p17;

// A bias at which the oracle gives a row, and the keys that it sees, no bound.
constexpr double kUnresolved = -1e30;

constexpr std::size_t kMostNamed = 8;

using Rows = std::vector<Position>;

/// The largest bias among a query's keys. The search stops at one that is no mask.
double largest_bias(const Problem& problem, const Inputs& inputs, Position at) {
  const Range keys = problem.visible_keys(at);
  double largest = -HUGE_VAL;
  // Padding is at one end or the other, so this works inwards from both.
  for (Index n = 0; 2 * n < keys.size() && largest <= kMasking; ++n) {
    for (const Index key : {keys.begin + n, keys.end - 1 - n}) {
      at.column = key;
      largest = std::max(largest, inputs.bias_at(at));
    }
  }
  return largest;
}

/// Whether the rows that share an entry of the bias all see the same keys.
bool has_own_rows(const Problem& problem, const Inputs& inputs) {
  const Shape& bias = inputs[Operand::bias].shape();
  const Shape& mask = inputs[Operand::mask].shape();
  const bool same_lengths = problem.seqused_q.empty() && problem.seqused_k.empty();
  return bias.rows > 1 && mask.heads <= bias.heads && mask.columns <= bias.columns &&
         (same_lengths ? mask.batch : problem.batch) <= bias.batch;
}

/// A bias that rows share is rewritten for all of them. That changes no other row's weights only if
/// its masking values lie far below the rest.
bool can_be_rewritten(const Problem& problem, const Inputs& inputs) {
  return has_own_rows(problem, inputs) ||
         std::ranges::none_of(inputs[Operand::bias].values(),
                              [](double x) { return kMasking < x && x < kMasking / 2; });
}

Rows find_masked_rows(const Problem& problem, const Inputs& inputs) {
  Rows rows;
  // A merge's bias is the LSE of its parts, which is no mask.
  if (!inputs[Operand::bias] || problem.is_merge() || !can_be_rewritten(problem, inputs)) {
    return rows;
  }
  for_each_position(problem.row_shape(), [&](const Position& at) {
    // A sink takes all the weight of such a row, in any kernel.
    if (inputs.sink_of(problem, at) > kMasking) return;
    const double largest = largest_bias(problem, inputs, at);
    if (std::isfinite(largest) && largest <= kMasking) rows.push_back(at);
  });
  return rows;
}

bool varies_by_head(const Problem& p) {
  return p.sinks || p.bias.value_or(ScoreAxes{}).head || p.mask.value_or(ScoreAxes{}).head;
}

/// Gives "rows 0 to 4 of b1", with the head too if the heads differ.
std::string name_rows(const Rows& rows, bool by_head) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < rows.size(); first = ++last) {
    const Position& at = rows[first];
    while (last + 1 < rows.size() &&
           rows[last + 1] == Position{at.batch, at.head, rows[last].row + 1}) {
      ++last;
    }
    if (!by_head && at.head > 0) continue;
    runs.push_back(fmt::format("{} of b{}{}",
                               last == first ? fmt::format("row {}", at.row)
                                             : fmt::format("rows {} to {}", at.row, rows[last].row),
                               at.batch, by_head ? fmt::format(" h{}", at.head) : ""));
  }
  if (runs.size() > kMostNamed) {
    runs[kMostNamed] = fmt::format("and {} more such runs", runs.size() - kMostNamed);
    runs.resize(kMostNamed + 1);
  }
  return fmt::format("{}", fmt::join(runs, ", "));
}

bool is_zero(const Tensor& tensor, const Position& row) {
  return std::ranges::all_of(tensor.row(row.batch, row.head, row.row),
                             [](double x) { return x == 0; });
}

bool are_zero(const Tensor& tensor, const Rows& rows) {
  return std::ranges::all_of(rows, [&](const Position& row) { return is_zero(tensor, row); });
}

/// Whether the rows are better judged like any other. A mild mask leaves them true values, and so
/// gives a verdict where setting them aside could give none.
bool are_better_judged(const ProblemFile& file, const Rows& rows, bool reach_key_gradients) {
  const bool is_mild = std::ranges::all_of(rows, [&](const Position& row) {
    return largest_bias(file.problem, file.inputs, row) > kResolved;
  });
  const Tensor& o = file.outputs[Operand::o];
  if (!is_mild || (o && are_zero(o, rows))) return false;
  return reach_key_gradients || std::ssize(rows) == file.problem.row_shape().size();
}

/// For each head of V, the range of any average of its rows, and of zeros. A kernel that masks by
/// adding may weigh even the keys after the diagonal.
std::vector<RowRange> ranges_of_heads(Problem any_key, const Tensor& v, Profile profile) {
  any_key.causal = Causal::none;
  any_key.window = {};
  any_key.heads = any_key.kv_heads;
  any_key.queries = 1;
  any_key.seqused_q = {};
  any_key.chunk = 0;
  std::vector<RowRange> ranges;
  const auto keep = [&](const Position& /*query*/, const RowRange& range) {
    for (Interval& channel : ranges.emplace_back(range)) channel.include({0, 0});
  };
  for_each_wide_range(any_key, {{Operand::v, v}}, profile, keep);
  return ranges;
}

std::vector<RowRange> ranges_of_heads(const ProblemFile& file, Profile profile) {
  const Problem& p = file.problem;
  if (!file.cache) return ranges_of_heads(p, file.inputs[Operand::v], profile);
  std::vector<RowRange> ranges(p.batch * p.kv_heads);
  Slices(p, file.inputs, *file.cache).for_each([&](const Slice& slice) {
    ranges[slice.sequence * p.kv_heads + slice.kv_head] =
        ranges_of_heads(slice.problem, slice.inputs[Operand::v], profile).front();
  });
  return ranges;
}

/// Adds a finding if `is_wrong` holds for any element of these rows of an output.
template <class IsWrong>
void check_rows(const ProblemFile& file, const Rows& rows, Operand output, Check check,
                const IsWrong& is_wrong, std::vector<Finding>& findings) {
  const Tensor& got = file.outputs[output];
  Index count = 0;
  Position first;
  for (Position at : rows) {
    for (; at.column < got.shape().columns; ++at.column) {
      if (is_wrong(at, got[at]) && count++ == 0) first = at;
    }
  }
  if (count == 0) return;
  findings.push_back(
      {check, std::string(symbol_of(output)), count,
       fmt::format("{} elements {} in wholly masked rows; first at {}: got {:.6g}", count,
                   check == Check::finite ? "not finite" : "outside the range of V",
                   position_text(first), got[first])});
}

/// NaN in a padded row is a fault, since the next layer multiplies it by a weight of 0.
std::vector<Finding> check_structure(const ProblemFile& file, const Rows& rows, Profile profile) {
  const Problem& p = file.problem;
  const std::vector<RowRange> ranges = ranges_of_heads(file, profile);
  const auto is_outside = [&](const Position& at, double x) {
    return std::isfinite(x) &&
           !ranges[at.batch * p.kv_heads + p.kv_head(at.head)][at.column].holds(x);
  };
  const auto is_not_finite = [](const Position& /*at*/, double x) { return !std::isfinite(x); };
  const auto is_nan = [](const Position& /*at*/, double x) { return std::isnan(x); };
  std::vector<Finding> findings;
  check_rows(file, rows, Operand::o, Check::finite, is_not_finite, findings);
  check_rows(file, rows, Operand::o, Check::range, is_outside, findings);
  check_rows(file, rows, Operand::lse, Check::finite, is_nan, findings);
  check_rows(file, rows, Operand::dq, Check::finite, is_not_finite, findings);
  return findings;
}

void fill_row(Tensor& tensor, const Position& row, double value) {
  if (tensor) std::ranges::fill(tensor.row(row.batch, row.head, row.row), value);
}

/// Gives this bias to each key that a row sees, and returns one of those keys.
Index set_bias(ProblemFile& file, const Position& row, double value) {
  Tensor& bias = file.inputs[Operand::bias];
  const Tensor& mask = file.inputs[Operand::mask];
  const Range keys = file.problem.visible_keys(row);
  Index seen = keys.begin;
  for (Index key = keys.begin; key < keys.end; ++key) {
    const Position at{row.batch, row.head, row.row, key};
    double& entry = bias.broadcast(at);
    if (std::isinf(entry) || (mask && mask.broadcast(at) == 0)) continue;
    entry = value;
    seen = key;
  }
  return seen;
}

/// Makes a row into one that sees no key, and has the outputs of such a row. With a dO of zero,
/// every kernel gives a dQ of zero, so that is left to be judged.
void hide(ProblemFile& file, const Position& row, const Conventions& conventions) {
  set_bias(file, row, -HUGE_VAL);
  fill_row(file.outputs[Operand::o], row, 0);
  fill_row(file.outputs[Operand::lse], row, conventions.empty_row_lse);
  if (file.inputs.backward() && !is_zero(file.inputs[Operand::d_o], row)) {
    fill_row(file.outputs[Operand::dq], row, 0);
  }
}

/// Leaves a row with no bound, and with outputs that pass the checks that need none.
void unbound(ProblemFile& file, const Position& row) {
  const Index key = set_bias(file, row, kUnresolved);
  if (Tensor& o = file.outputs[Operand::o]) {
    std::ranges::copy(file.inputs[Operand::v].row(row.batch, file.problem.kv_head(row.head), key),
                      o.row(row.batch, row.head, row.row).begin());
  }
  fill_row(file.outputs[Operand::lse], row, kUnresolved);
  fill_row(file.outputs[Operand::dq], row, 0);
}

}  // namespace

MaskedRows set_aside_masked_rows(ProblemFile& file, const Conventions& conventions, Profile profile,
                                 bool judges_key_gradients) {
  const Rows rows = find_masked_rows(file.problem, file.inputs);
  if (rows.empty()) return {};
  const bool reach =
      judges_key_gradients &&
      (file.outputs[Operand::dk] || file.outputs[Operand::dv] || file.outputs[Operand::dbias]) &&
      !are_zero(file.inputs[Operand::d_o], rows);
  const bool are_judged = are_better_judged(file, rows, reach);
  file.notes.push_back(fmt::format(
      "wholly masked by a finite bias, {}: {}",
      are_judged ? "but mildly enough to be judged" : "and not judged, since kernels differ there",
      name_rows(rows, varies_by_head(file.problem))));
  if (are_judged) return {};

  MaskedRows masked{check_structure(file, rows, profile), reach};
  for (const Position& row : rows) {
    if (reach) {
      unbound(file, row);
    } else {
      hide(file, row, conventions);
    }
  }
  return masked;
}

void qualify_masked(const MaskedRows& masked, CaseResult& result) {
  if (!masked.findings.empty()) {
    result.findings.insert(result.findings.end(), masked.findings.begin(), masked.findings.end());
    result.verdict = Verdict::fail;
    result.detail.clear();
  } else if (masked.reach_key_gradients && !result.is_suspect()) {
    result.verdict = Verdict::undecided;
    result.reason = Reason::no_bound;
    result.detail =
        "nothing is wrong in the other rows, but dO is not zero in the wholly masked rows, and "
        "what they add to dK and dV differs between correct kernels. Zero dO there, as a loss "
        "that ignores padding does, or leave out dk, dv and dbias";
  }
}

}  // namespace attncheck
