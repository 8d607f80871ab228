// A plain forward-only kernel with the features of attncheck.h that the bundled kernel lacks,
// written from the header's words. A thread takes a query. The environment variable QUIRK gives it
// a fault, or makes it a merge.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cstdlib>
#include <string_view>

#include "attncheck.h"

namespace {

constexpr int kThreads = 32;
constexpr int kMostChannels = 16;

bool quirk(std::string_view name) {
  const char* chosen = std::getenv("QUIRK");
  return chosen != nullptr && name == chosen;
}

struct Faults {
  bool drops_v_descale = quirk("drops-v-descale");
  bool skips_empty = quirk("skips-empty");
  bool appends_to_own_entry = quirk("appends-to-own-entry");
  bool unguarded_merge = quirk("merge-unguarded");
};

__device__ float load(const void* data, int64_t n, uint32_t type) {
  if (type == ATTNCHECK_FP16) return static_cast<const __half*>(data)[n];
  if (type == ATTNCHECK_BF16) return static_cast<const __nv_bfloat16*>(data)[n];
  if (type == ATTNCHECK_E4M3) return float(static_cast<const __nv_fp8_e4m3*>(data)[n]);
  return float(static_cast<const __nv_fp8_e5m2*>(data)[n]);
}

__device__ int64_t offset(const attncheck_tensor& t, int64_t entry, int row, int head) {
  return entry * t.batch_stride + row * t.row_stride + head * t.head_stride;
}

__device__ int64_t offset(const attncheck_scores& t, int i, int j) {
  return blockIdx.z * t.batch_stride + blockIdx.y * t.head_stride + i * t.row_stride +
         j * t.key_stride;
}

/// Where a row of the block's sequence lies in K or V.
__device__ int64_t cached(const attncheck_call& c, const attncheck_tensor& t, int row, int head) {
  const auto b = static_cast<int>(blockIdx.z);
  if (c.block_table == nullptr) {
    return offset(t, c.cache_batch_idx ? c.cache_batch_idx[b] : b, row, head);
  }
  return offset(t, c.block_table[b * c.pages_per_sequence + row / c.page_size], row % c.page_size,
                head);
}

/// The running sums of online softmax.
struct Sums {
  float m = -INFINITY;
  float l = 0;
  float o[kMostChannels] = {};

  /// Returns the weight of a new score, and brings the rest to the new maximum.
  __device__ float admit(float score) {
    const float rescale = expf(m - fmaxf(m, score));
    m = fmaxf(m, score);
    for (float& x : o) x *= rescale;
    l = l * rescale + expf(score - m);
    return expf(score - m);
  }

  __device__ void store(const attncheck_call& c, int i, float factor) const {
    const int64_t first = offset(c.o, blockIdx.z, i, static_cast<int>(blockIdx.y));
    for (int d = 0; d < c.value_size; ++d) {
      const float x = l == 0 ? 0 : o[d] / l * factor;
      if (c.dtype == ATTNCHECK_FP16) {
        static_cast<__half*>(c.o.data)[first + d] = x;
      } else {
        static_cast<__nv_bfloat16*>(c.o.data)[first + d] = x;
      }
    }
    c.lse[(blockIdx.z * c.heads + blockIdx.y) * c.queries + i] = m + logf(l);
  }
};

__global__ void append(attncheck_call c, Faults faults) {
  const auto i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const auto head = static_cast<int>(blockIdx.y);
  if (i >= c.queries) return;
  if (faults.appends_to_own_entry) c.cache_batch_idx = nullptr;
  const int width = c.kv_dtype == ATTNCHECK_FP16 ? 2 : 1;
  const auto copy = [&](const attncheck_tensor& from, const attncheck_tensor& to, int channels) {
    memcpy(static_cast<char*>(to.data) + width * cached(c, to, c.seqused_k[blockIdx.z] + i, head),
           static_cast<const char*>(from.data) + width * offset(from, blockIdx.z, i, head),
           size_t{1} * width * channels);
  };
  copy(c.k_new, c.k, c.head_size);
  copy(c.v_new, c.v, c.value_size);
}

__device__ bool is_visible(const attncheck_call& c, int i, int j, int diagonal) {
  if (c.mask != ATTNCHECK_NO_MASK && j > diagonal) return false;
  if (c.chunk > 0 && (diagonal < 0 || j / c.chunk != diagonal / c.chunk)) return false;
  return !c.attn_mask.data ||
         static_cast<const char*>(c.attn_mask.data)[offset(c.attn_mask, i, j)] != 0;
}

__global__ void attend(attncheck_call c, Faults faults) {
  const auto i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const auto b = static_cast<int>(blockIdx.z);
  const auto head = static_cast<int>(blockIdx.y);
  if (i >= c.queries) return;
  const int kv_head = head / (c.heads / c.kv_heads);
  const int first = c.cache_leftpad ? c.cache_leftpad[b] : 0;
  const int keys = (c.seqused_k ? c.seqused_k[b] : c.keys) + (c.k_new.data ? c.queries : 0) - first;
  if (keys == 0 && faults.skips_empty) return;
  const auto descale = [&](const float* all) { return all ? all[b * c.kv_heads + kv_head] : 1; };

  Sums sums;
  for (int j = 0; j < keys; ++j) {
    if (!is_visible(c, i, j, i + keys - c.queries)) continue;
    float score = 0;
    const int64_t key = cached(c, c.k, first + j, kv_head);
    for (int d = 0; d < c.head_size; ++d) {
      score += load(c.q.data, offset(c.q, b, i, head) + d, c.dtype) *
               load(c.k.data, key + d, c.kv_dtype);
    }
    const float weight = sums.admit(score * c.scale * descale(c.q_descale) * descale(c.k_descale));
    const int64_t value = cached(c, c.v, first + j, kv_head);
    for (int d = 0; d < c.value_size; ++d) {
      sums.o[d] += weight * load(c.v.data, value + d, c.kv_dtype);
    }
  }
  sums.store(c, i, faults.drops_v_descale ? 1 : descale(c.v_descale));
}

__global__ void merge(attncheck_call c, Faults faults) {
  const auto i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i >= c.queries) return;
  Sums sums;
  for (int64_t part = 0; part < c.keys; ++part) {
    const int64_t entry = part * c.batch + blockIdx.z;
    const float lse = c.lse_parts[(entry * c.heads + blockIdx.y) * c.queries + i];
    if (lse == -INFINITY && !faults.unguarded_merge) continue;
    const float weight = sums.admit(lse);
    const int64_t row = ((entry * c.queries + i) * c.heads + blockIdx.y) * c.value_size;
    for (int d = 0; d < c.value_size; ++d) sums.o[d] += weight * load(c.o_parts, row + d, c.dtype);
  }
  sums.store(c, i, 1);
}

bool merges() {
  return quirk("merge") || quirk("merge-unguarded");
}

}  // namespace

const attncheck_declaration* attncheck_declare() {
  static const attncheck_declaration kMerge{.size = sizeof kMerge,
                                            .name = "merge",
                                            .dtypes = ATTNCHECK_FP16 | ATTNCHECK_BF16,
                                            .head_sizes = {kMostChannels},
                                            .features = ATTNCHECK_MERGE | ATTNCHECK_LSE};
  static const attncheck_declaration kAttention{
      .size = sizeof kAttention,
      .name = "serving",
      .dtypes = ATTNCHECK_FP16 | ATTNCHECK_E4M3,
      .head_sizes = {kMostChannels, kMostChannels},
      .layouts = ATTNCHECK_STRIDED,
      .masks = ATTNCHECK_NO_MASK | ATTNCHECK_CAUSAL_BOTTOM_RIGHT,
      .features = ATTNCHECK_LSE | ATTNCHECK_GROUPED_HEADS | ATTNCHECK_CHUNKS |
                  ATTNCHECK_BOOLEAN_MASK | ATTNCHECK_DESCALES | ATTNCHECK_LEFT_PADDING |
                  ATTNCHECK_CACHE_SLOTS | ATTNCHECK_APPEND,
      .max_queries = 40,
      .value_sizes = {0, 8},
      .page_sizes = {3, 16},
      .kv_dtypes = ATTNCHECK_E5M2};
  return merges() ? &kMerge : &kAttention;
}

int attncheck_forward(const attncheck_call* call) {
  if (call->dtype == ATTNCHECK_FP32 || call->head_size > kMostChannels) return 1;
  const int blocks = (call->queries + kThreads - 1) / kThreads;
  if (call->k_new.data != nullptr) {
    append<<<dim3(blocks, call->kv_heads, call->batch), kThreads>>>(*call, {});
  }
  (merges() ? merge : attend)<<<dim3(blocks, call->heads, call->batch), kThreads>>>(*call, {});
  return 0;
}
