// A bias on the scores, and its gradient.
#pragma once

#include "sequence.cuh"

namespace fa2 {

/// Calls visit(element of the tile, element of `scores`) wherever the sequence has a score.
template <class Element, class Tile, bool kTransposed, class Visit>
__device__ inline void for_each_score(Tile& tile, const attncheck_scores& scores,
                                      const Sequence& sequence, const TilePlace<kTransposed>& place,
                                      const Visit& visit) {
  Element* head = static_cast<Element*>(scores.data) + place.b * scores.batch_stride +
                  place.head * scores.head_stride;
  tile.for_each([&](int r, int c, float& x) {
    const auto [query, key] = place.template of<Tile>(r, c);
    const bool has_query = query < sequence.queries;  // guard
    const bool has_key = key < sequence.keys;         // guard
    if (has_query && has_key) visit(x, head[query * scores.row_stride + key * scores.key_stride]);
  });
}

template <class T, class Tile, bool kTransposed>
__device__ inline void add_bias(Tile& s, const attncheck_call& call, const Sequence& sequence,
                                const TilePlace<kTransposed>& place) {
  // Masks are often written as the lowest bf16, which in base 2 would overflow and hide its key.
  constexpr float kLowest = -2e38F;
  if (!call.bias.data) return;
  for_each_score<const T>(s, call.bias, sequence, place, [](float& x, T stored) {
    const auto bias = static_cast<float>(stored);
    x = bias == -INFINITY ? bias : fmaf(fmaxf(bias, kLowest), kLog2e, x);
  });
}

/// The float32 sums behind dbias. They are broadcast as it is, and added to in whatever order the
/// blocks run. In deterministic mode each score has its own instead, which one thread adds to.
struct BiasSums {
  attncheck_scores layout;  // packed
  int64_t count;
};

/// The lengths of the axes of `scores`, from the batch to the keys. A broadcast axis has 1.
__host__ __device__ inline int4 shape_of(const attncheck_scores& scores,
                                         const attncheck_call& call) {
  return {scores.batch_stride != 0 ? call.batch : 1, scores.head_stride != 0 ? call.heads : 1,
          scores.row_stride != 0 ? call.queries : 1, scores.key_stride != 0 ? call.keys : 1};
}

inline int64_t elements_of(const int4& shape) {
  return int64_t{shape.x} * shape.y * shape.z * shape.w;
}

inline BiasSums plan_bias_sums(const attncheck_call& call) {
  if (!call.dbias.data) return {};
  const int4 shape = call.deterministic != 0 ? int4{call.batch, call.heads, call.queries, call.keys}
                                             : shape_of(call.dbias, call);
  BiasSums sums{{}, 1};
  const auto add_axis = [&](int64_t& stride, int length) {
    stride = length == 1 ? 0 : sums.count;
    sums.count *= length;
  };
  add_axis(sums.layout.key_stride, shape.w);
  add_axis(sums.layout.row_stride, shape.z);
  add_axis(sums.layout.head_stride, shape.y);
  add_axis(sums.layout.batch_stride, shape.x);
  return sums;
}

/// Adds the gradient of a tile's scores.
template <class Tile, bool kTransposed>
__device__ inline void add_to_dbias(Tile& ds, const BiasSums& sums, const Sequence& sequence,
                                    const TilePlace<kTransposed>& place) {
  for_each_score<float>(ds, sums.layout, sequence, place,
                        [](float x, float& sum) { atomicAdd(&sum, x); });
}

/// The offset of the nth element of a box, which starts at the first element of `scores`.
__device__ inline int64_t offset_in(const attncheck_scores& scores, const int4& box, int64_t n) {
  const int64_t row = n / box.w;
  auto rest = static_cast<int>(row);  // there are fewer than 2^31 query rows
  const int query = next_digit(rest, box.z);
  const int head = next_digit(rest, box.y);
  return rest * scores.batch_stride + head * scores.head_stride + query * scores.row_stride +
         (n - row * box.w) * scores.key_stride;
}

/// A thread takes one of dbias's `count` elements: it adds its sums in a fixed order, and rounds.
template <class T>
__global__ void finish_dbias_kernel(const __grid_constant__ attncheck_call call,
                                    const BiasSums sums, int64_t count) {
  const int64_t n = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (n >= count) return;
  const int4 shape = shape_of(call.dbias, call);
  const int4 all = shape_of(sums.layout, call);
  const int4 summed{all.x / shape.x, all.y / shape.y, all.z / shape.z, all.w / shape.w};
  const float* first = static_cast<float*>(sums.layout.data) + offset_in(sums.layout, shape, n);
  const int64_t terms = sums.count / count;
  float sum = 0;
#pragma unroll 1
  for (int64_t term = 0; term < terms; ++term) sum += first[offset_in(sums.layout, summed, term)];
  static_cast<T*>(call.dbias.data)[offset_in(call.dbias, shape, n)] = static_cast<T>(sum);
}

}  // namespace fa2
