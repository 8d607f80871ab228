// One attention problem: its sizes and options, its inputs, and the names of its outputs.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "oracle/format.hpp"
#include "oracle/tensor.hpp"

namespace attncheck {

enum class Causal : std::uint8_t { none, bottom_right, top_left };

inline constexpr std::array kCausals{Causal::none, Causal::bottom_right, Causal::top_left};

std::string_view name_of(Causal causal);

/// As messages give it: "[b0 s5 h1 d17]".
std::string position_text(const Position& at);

/// Indices begin <= i < end.
struct Range {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] Index size() const { return std::max<Index>(end - begin, 0); }
  [[nodiscard]] bool empty() const { return end <= begin; }
  [[nodiscard]] bool contains(Index i) const { return begin <= i && i < end; }
};

inline Range intersect(const Range& a, const Range& b) {
  return {std::max(a.begin, b.begin), std::min(a.end, b.end)};
}

/// How far before and after its own position a query sees, inclusive. -1 is no limit.
struct Window {
  Index left = -1;
  Index right = -1;

  [[nodiscard]] bool limited() const { return left >= 0 || right >= 0; }
  bool operator==(const Window&) const = default;
};

/// The rows of Q and of K that attend to each other.
struct Sequence {
  Index index = 0;
  Range queries;
  Range keys;
};

/// Says that a problem's queries are only some of a longer one's.
struct Sample {
  Index of = 0;                  // queries in the whole problem; 0 if this is it
  std::vector<Index> rows;       // where each query stands there
  std::vector<Index> diagonals;  // and its diagonal
};

struct Problem {
  Index batch = 1;
  Index heads = 1;
  Index kv_heads = 1;
  Index queries = 1;
  Index keys = 1;
  Index head_size = 1;
  Index value_size = 1;  // V's head size
  DType dtype = DType::fp16;
  Causal causal = Causal::none;
  double scale = 1;
  Window window;
  double softcap = 0;  // 0 for none

  /// Empty, or one for each head, or one for each sequence and head.
  std::vector<double> alibi_slopes;

  /// Empty, or where each sequence of a packed batch starts, and then where the last one ends. The
  /// tensors of a packed batch have one batch entry. They may have spare rows after the last
  /// sequence, which see nothing and which nothing sees.
  std::vector<Index> cu_seqlens_q;
  std::vector<Index> cu_seqlens_k;

  // How the kernel is asked to compute. No true value depends on these.
  Index splits = 0;  // the parts to cut the keys into; 0 leaves that to the kernel
  bool deterministic = false;

  Sample sample;

  [[nodiscard]] bool sampled() const { return sample.of != 0; }
  /// From a position among the queries to that in the whole problem.
  [[nodiscard]] Position in_whole(Position at) const {
    if (sampled()) at.row = sample.rows[at.row];
    return at;
  }

  [[nodiscard]] Shape query_shape() const { return {batch, heads, queries, head_size}; }
  [[nodiscard]] Shape key_shape() const { return {batch, kv_heads, keys, head_size}; }
  [[nodiscard]] Shape value_shape() const { return {batch, kv_heads, keys, value_size}; }
  [[nodiscard]] Shape output_shape() const { return {batch, heads, queries, value_size}; }
  [[nodiscard]] Shape row_shape() const { return {batch, heads, queries, 1}; }
  [[nodiscard]] Shape score_shape() const { return {batch, heads, queries, keys}; }

  /// How many query heads share one key and value head.
  [[nodiscard]] Index group() const { return heads / kv_heads; }
  [[nodiscard]] Index kv_head(Index head) const { return head / group(); }

  [[nodiscard]] bool packed() const { return !cu_seqlens_q.empty(); }
  [[nodiscard]] Index sequences() const { return packed() ? std::ssize(cu_seqlens_q) - 1 : batch; }
  /// The rows that are not spare.
  [[nodiscard]] Index used_queries() const { return packed() ? cu_seqlens_q.back() : queries; }
  [[nodiscard]] Index used_keys() const { return packed() ? cu_seqlens_k.back() : keys; }

  [[nodiscard]] Sequence sequence_of(Index b, Index query) const;

  /// The key at a query's own position, from which masks, windows and ALiBi measure. Aligned
  /// bottom-right unless the mask is top-left, so it may lie outside the sequence.
  [[nodiscard]] Index diagonal(Index query) const;

  /// The keys that causality, the window and the packing leave to a query. Neither end falls as
  /// the query rises.
  [[nodiscard]] Range visible_keys(Index query) const;

  /// A range that holds the visible keys of all these queries.
  [[nodiscard]] Range visible_keys(const Range& rows) const;

  /// 0 without ALiBi.
  [[nodiscard]] double alibi_slope(const Position& query) const;

  /// Query-key-channel triples, masked or not: what the time of a pass is proportional to.
  [[nodiscard]] double work() const;
};

/// The most rows between two offsets of a packed batch, and at least 1.
Index longest_sequence(const std::vector<Index>& offsets);

/// FlashAttention-2's default scale, D^-1/2.
double default_scale(Index head_size);

// Each tensor is held in float64, several times over.
inline constexpr Index kMaxElements = Index{1} << 28;
// Hours of the fast tier.
inline constexpr double kMaxWork = 0x1p44;

/// Throws InputError if the problem contradicts itself, or is past one of the limits above. If
/// only so many `rows` will be judged, the work is theirs.
void validate(const Problem& problem, Index rows = 0);

template <class Real>
struct BasicInputs {
  BasicTensor<Real> q;
  BasicTensor<Real> k;
  BasicTensor<Real> v;
  std::optional<BasicTensor<Real>> d_o;  // asks for the backward pass

  /// Added to the scores last; -inf hides a key. (B, H, Sq, Sk), where an axis of 1 is repeated.
  /// A boolean mask is a bias of 0 and -inf.
  std::optional<Tensor> bias;

  [[nodiscard]] double bias_at(const Position& at) const { return bias ? bias->broadcast(at) : 0; }

  /// For a key within Problem::visible_keys().
  [[nodiscard]] bool hides(const Position& at) const { return bias_at(at) == -HUGE_VAL; }
};

using Inputs = BasicInputs<double>;

template <class Real>
BasicInputs<Real> convert(const Inputs& inputs) {
  using Converted = BasicTensor<Real>;
  BasicInputs<Real> result{
      Converted(inputs.q), Converted(inputs.k), Converted(inputs.v), {}, inputs.bias};
  if (inputs.d_o) result.d_o = Converted(*inputs.d_o);
  return result;
}

enum class Output : std::uint8_t { o, lse, dq, dk, dv };

inline constexpr std::array kOutputs{Output::o, Output::lse, Output::dq, Output::dk, Output::dv};
inline constexpr std::array kGradients{Output::dq, Output::dk, Output::dv};

/// As in files and reports: "dq".
std::string_view name_of(Output output);

/// As in the paper and in messages: "dQ".
std::string_view symbol_of(Output output);

inline bool is_gradient(Output output) {
  return output >= Output::dq;
}

/// Whether its rows are keys, and not queries.
inline bool is_key_side(Output output) {
  return output == Output::dk || output == Output::dv;
}

Shape shape_of(const Problem& problem, Output output);

/// LSE is float32 whatever the kernel's type.
inline DType dtype_of(const Problem& problem, Output output) {
  return output == Output::lse ? DType::fp32 : problem.dtype;
}

template <class T>
struct PerOutput {
  T o{};
  T lse{};
  T dq{};
  T dk{};
  T dv{};

  T& operator[](Output output) { return this->*member(output); }
  const T& operator[](Output output) const { return this->*member(output); }

 private:
  static auto member(Output output) {
    using Self = PerOutput;
    constexpr std::array kMembers{&Self::o, &Self::lse, &Self::dq, &Self::dk, &Self::dv};
    return kMembers.at(static_cast<std::size_t>(output));
  }
};

/// Gradients have no elements unless the inputs had dO.
template <class Real>
using BasicOutputs = PerOutput<BasicTensor<Real>>;

using Outputs = BasicOutputs<double>;

template <class Real>
BasicOutputs<Real> zero_outputs(const Problem& problem, bool backward) {
  BasicOutputs<Real> result;
  for (const Output output : kOutputs) {
    if (backward || !is_gradient(output)) {
      result[output] = BasicTensor<Real>(shape_of(problem, output));
    }
  }
  return result;
}

/// What a kernel gave, which need not be every output.
using KernelOutputs = PerOutput<std::optional<Tensor>>;

/// Leaves out the tensors that have no elements.
inline KernelOutputs as_kernel_outputs(Outputs outputs) {
  KernelOutputs observed;
  for (const Output output : kOutputs) {
    if (!outputs[output].values().empty()) observed[output] = std::move(outputs[output]);
  }
  return observed;
}

/// The steps between inputs and outputs, for tests and worked examples. Quadratic in size.
template <class Real>
struct Intermediates {
  BasicTensor<Real> p;      // (B, H, Sq, Sk)
  BasicTensor<Real> delta;  // (B, H, Sq, 1): rowsum(dO * O)
  BasicTensor<Real> ds;     // (B, H, Sq, Sk): the gradient of what softmax is given

  explicit Intermediates(const Problem& problem)
      : p(problem.score_shape()), delta(problem.row_shape()), ds(problem.score_shape()) {}
};

}  // namespace attncheck
