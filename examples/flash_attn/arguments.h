// The one argument of flash-attn 2.8.3's kernels. Only the places of the fields matter. Those that
// are not used, such as the ones for rotary embeddings, are left as gaps, and are zero.
#pragma once

#include <cstdint>

namespace official {

struct ForwardArguments {
  void* inputs[3];  // Q, K and V, here and in the strides
  int64_t batch_strides[3];
  int64_t row_strides[3];
  int64_t head_strides[3];
  int heads, kv_heads, group;

  void* o;
  void* partial_o;
  int64_t o_strides[3];  // batch, row, head
  void* gap_1;
  void* lse;
  void* partial_lse;

  int batch, queries, keys, new_keys, head_size;
  int padded_queries, padded_keys, padded_head_size, gap_3, total_queries;
  float outer_scale;  // the softcap, if there is one
  float outer_scale_base_2;
  const int* cu_seqlens_q;
  const int* cu_seqlens_k;
  const int* left_padding;
  const int* used_keys;
  void* gap_2;
  void* new_rows[2];  // K and V, here and in the strides
  int64_t new_batch_strides[2];
  int64_t new_row_strides[2];
  int64_t new_head_strides[2];
  void* gap_4[2];
  const int* slots;
  const int* block_table;
  int64_t block_table_stride;
  int page_size;

  float keep_probability;
  uint8_t keep_byte;
  float keep_reciprocal;
  float gradient_scale;
  int window_left, window_right;
  float inner_scale;  // of tanh's argument
  uint64_t seed;
  uint64_t gap_5[3];
  void* random_state;  // the backward pass reads its seed there, even without dropout
  bool is_bf16, is_causal, offsets_are_cumulative, gap_6;
  int splits;
  const float* alibi_slopes;
  int64_t alibi_batch_stride;
  bool lse_is_packed, gap_7;
};

struct BackwardArguments {
  ForwardArguments forward;
  void* d_o;
  void* gradients[3];  // dQ, dK and dV, here and in the strides
  void* dq_sums;
  void* gap[2];
  int64_t do_strides[3];  // batch, row, head
  int64_t batch_strides[3];
  int64_t row_strides[3];
  int64_t head_strides[3];
  void* delta;
  bool deterministic;
  int64_t dq_sums_stride;
};

}  // namespace official
