#include "cases/files/slices.hpp"

#include "cases/files/saved_cache.hpp"
#include "oracle/work_limit.hpp"
#include "support/parallel.hpp"

namespace attncheck {
namespace {

// The oracle holds each element of K and V in float64 three times: itself, its magnitude and its
// square. A fourth stands for the model's copies and the scores.
constexpr double kBytesPerElement = 4 * sizeof(double);

// Below this, a problem is judged whole, which lets a diagnosis look across heads and sequences.
constexpr double kMostWholeBytes = 0x1p30;

// Slicing saves nothing of Q and O, so K and V must be this many times as large.
constexpr double kLeastSaving = 4;

// The slices in work at one time may take this much, or as much as the saved cache does.
constexpr double kLeastBudget = 0x1p29;

double key_elements(const Problem& p) {
  return double(p.batch) * double(p.kv_heads) * double(p.keys) * double(p.head_size + p.value_size);
}

Range queries_of(const Problem& p, Index sequence) {
  if (!p.packed()) return {0, p.queries};
  return {p.cu_seqlens_q[sequence], p.cu_seqlens_q[sequence + 1]};
}

Problem problem_of(const Problem& whole, Index sequence, Index kv_head) {
  const Index keys = whole.keys_of(sequence).size();
  // A slice has no use for the lists of all the sequences.
  Problem p = whole;
  p.cu_seqlens_q = p.cu_seqlens_k = p.seqused_q = p.seqused_k = {};
  p.batch = p.kv_heads = 1;
  p.heads = whole.group();
  p.queries = queries_of(whole, sequence).size();
  p.keys = std::max<Index>(keys, 1);
  if (!whole.seqused_q.empty()) p.seqused_q = {whole.seqused_q[sequence]};
  if (keys == 0) p.seqused_k = {0};
  if (whole.alibi_slopes.empty()) return p;
  const auto first = whole.alibi_slopes.begin() +
                     (sequence * whole.heads + kv_head * p.heads) % std::ssize(whole.alibi_slopes);
  p.alibi_slopes.assign(first, first + p.heads);
  return p;
}

Index longest_of(const Problem& p) {
  if (p.seqused_k.empty()) return p.packed() ? longest_sequence(p.cu_seqlens_k) : p.keys;
  return std::ranges::max(p.seqused_k);
}

/// The part of this shape that starts at `first`. An axis of 1 is repeated.
Tensor part_of(const Tensor& whole, const Position& first, const Shape& shape) {
  Tensor part(shape);
  for_each_position(shape, [&](const Position& at) {
    part[at] = whole.broadcast({first.batch, first.head + at.head, first.row + at.row, at.column});
  });
  return part;
}

}  // namespace

bool is_worth_slicing(const Problem& p) {
  const double query_elements =
      double(p.batch) * double(p.heads) * double(p.queries) * double(p.head_size + p.value_size);
  return p.sequences() * p.kv_heads > 1 && kBytesPerElement * key_elements(p) > kMostWholeBytes &&
         key_elements(p) > kLeastSaving * query_elements;
}

void validate_in_slices(const Problem& problem) {
  Problem narrow = problem;
  narrow.head_size = std::min<Index>(problem.head_size, 1);
  narrow.value_size = std::min<Index>(problem.value_size, 1);
  validate(narrow);
  const Problem sizes{.batch = problem.batch,
                      .heads = problem.heads,
                      .queries = problem.queries,
                      .head_size = problem.head_size,
                      .value_size = problem.value_size};
  validate(sizes);
  validate(
      {.keys = longest_of(problem), .head_size = sizes.head_size, .value_size = sizes.value_size});
  if (problem.work() > kMaxWork) {
    throw TooMuchWork("B*H*Sq*Sk*D is {:.3g}, and the limit is {:.3g}", problem.work(), kMaxWork);
  }
}

Outputs Slice::cut(const Outputs& whole) const {
  Outputs part;
  for (const Operand output : {Operand::o, Operand::lse}) {
    if (whole[output]) part[output] = part_of(whole[output], first, shape_of(problem, output));
  }
  return part;
}

void Slice::paste(const Tensor& part, Tensor& whole) const {
  for_each_row(part.shape(), [&](Index b, Index h, Index i) {
    std::ranges::copy(part.row(b, h, i),
                      whole.row(first.batch, first.head + h, first.row + i).begin());
  });
}

Slice Slices::read(Index sequence, Index kv_head) const {
  const Position first{problem_.packed() ? 0 : sequence, kv_head * problem_.group(),
                       queries_of(problem_, sequence).begin};
  Slice slice{sequence, kv_head, first, problem_of(problem_, sequence, kv_head)};
  Inputs& in = slice.inputs;
  for (const Operand operand : kOperands) {
    if (!inputs_[operand]) continue;
    const bool is_descale = info_of(operand).axes == Axes::per_kv_head;
    in[operand] = part_of(inputs_[operand], is_descale ? Position{sequence, kv_head} : first,
                          shape_of(slice.problem, operand));
  }
  for (const auto& [operand, descale] : kDescales) {
    if (!is_key_side(operand)) continue;
    in[operand] = Tensor(shape_of(slice.problem, operand));
    cache_.read_head(problem_, operand, sequence, kv_head, in[operand]);
    apply_descales(slice.problem, in[descale], operand, in[operand]);
  }
  return slice;
}

Slice Slices::holding(const Position& query) const {
  return read(problem_.sequence_of(query.batch, query.row).index, problem_.kv_head(query.head));
}

Slice Slices::largest() const {
  const auto pairs = [&](Index s) {
    return std::pair(queries_of(problem_, s).size() * problem_.keys_of(s).size(),
                     queries_of(problem_, s).size());
  };
  Index most = 0;
  for (Index s = 1; s < problem_.sequences(); ++s) most = pairs(s) > pairs(most) ? s : most;
  return read(most, 0);
}

void Slices::for_each(const std::function<void(const Slice&)>& visit) const {
  const Problem& p = problem_;
  const double each = kBytesPerElement * double(std::max<Index>(longest_of(p), 1)) *
                      double(p.head_size + p.value_size);
  const double room = std::max(double(cache_.bytes()), kLeastBudget) / each;
  const auto visit_one = [&](Index n) {
    if (!queries_of(p, n / p.kv_heads).empty()) visit(read(n / p.kv_heads, n % p.kv_heads));
  };
  parallel_for(p.sequences() * p.kv_heads, visit_one,
               int(std::clamp<double>(room, 1, default_threads())));
}

}  // namespace attncheck
