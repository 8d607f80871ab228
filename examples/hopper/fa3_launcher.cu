// Fills in the parameters of FlashAttention-3's launch code. Their own caller needs PyTorch.

#include "fa3_variant.h"

namespace {

constexpr int kClusterRows = 256;  // they take a cluster only for an even number of query tiles

int round_up(int n, int step) {
  return (n + step - 1) / step * step;
}

#define SET_TENSOR(name, tensor)                 \
  p.name##_ptr = (tensor).data;                  \
  p.name##_batch_stride = (tensor).batch_stride; \
  p.name##_row_stride = (tensor).row_stride;     \
  p.name##_head_stride = (tensor).head_stride

#define SET_DESCALE(name)                       \
  p.name##_ptr = const_cast<float*>(call.name); \
  p.name##_batch_stride = call.kv_heads;        \
  p.name##_head_stride = 1

Flash_bwd_params parameters_of(const attncheck_call& call) {
  Flash_bwd_params p{};
  SET_TENSOR(q, call.q);
  SET_TENSOR(k, call.k);
  SET_TENSOR(v, call.v);
  SET_TENSOR(o, call.o);
  SET_DESCALE(q_descale);
  SET_DESCALE(k_descale);
  SET_DESCALE(v_descale);
  p.v_dim_stride = 1;
  p.softmax_lse_ptr = call.lse;
  p.b = p.b_k = call.batch;
  p.h = call.heads;
  p.h_k = call.kv_heads;
  p.d = p.dv = call.head_size;
  p.d_rounded = p.dv_rounded = FA3_HEAD_SIZE;
  p.seqlen_q = call.queries;
  p.seqlen_k = FA3_PAGED ? call.pages_per_sequence * call.page_size : call.keys;
  p.total_q = call.batch * call.queries;
  p.total_k = call.batch * call.keys;
  p.scale_softmax = call.scale;
  p.is_causal = FA3_CAUSAL;
  p.window_size_left = p.seqlen_k - 1;
  p.window_size_right = FA3_CAUSAL ? 0 : p.seqlen_q - 1;
  p.seqused_k = const_cast<int*>(call.seqused_k);
  p.page_table = const_cast<int*>(call.block_table);
  p.page_table_batch_stride = call.pages_per_sequence;
  p.page_size = FA3_PAGED ? call.page_size : 1;
  p.num_pages = call.kv_entries;
  p.num_splits = 1;
  p.arch = 90;
  cudaDeviceGetAttribute(&p.num_sm, cudaDevAttrMultiProcessorCount, 0);
  return p;
}

size_t padded_rows(const attncheck_call& call) {
  return size_t{1} * call.batch * call.heads * round_up(call.queries, kBackwardRows);
}

}  // namespace

const attncheck_declaration* attncheck_declare() {
  static attncheck_declaration d{sizeof d,
                                 "FlashAttention-3",
                                 FA3_DTYPE,
                                 {FA3_HEAD_SIZE},
                                 ATTNCHECK_BSHD | ATTNCHECK_BHSD,
                                 FA3_CAUSAL ? ATTNCHECK_CAUSAL_BOTTOM_RIGHT : ATTNCHECK_NO_MASK};
  d.features = ATTNCHECK_LSE | ATTNCHECK_UNEQUAL_LENGTHS | ATTNCHECK_ANY_SCALE |
               (FA3_BACKWARD ? ATTNCHECK_BACKWARD : ATTNCHECK_GROUPED_HEADS) |
               (FA3_DTYPE == ATTNCHECK_E4M3 ? ATTNCHECK_DESCALES : 0);
  d.preconditions = FA3_PAGED ? ATTNCHECK_ALWAYS_PAGED : 0;
  d.query_multiple = FA3_CLUSTER > 1 ? kClusterRows : 1;
  return &d;
}

size_t attncheck_workspace_bytes(const attncheck_call* call, int backward) {
  // A count of tiles and each sequence's splits; or dQ, delta, LSE and a semaphore for each tile.
  const size_t rows = padded_rows(*call);
  return 4 * (backward ? rows * (FA3_HEAD_SIZE + 2) + rows / kBackwardRows : 1 + call->batch);
}

int attncheck_forward(const attncheck_call* call) {
  if (call->dtype != FA3_DTYPE || call->head_size != FA3_HEAD_SIZE ||
      call->mask != attncheck_declare()->masks) {
    return 1;
  }
  Flash_bwd_params p = parameters_of(*call);
  const auto stream = static_cast<cudaStream_t>(call->stream);
  p.tile_count_semaphore = static_cast<int*>(call->workspace);
  if (FA3_PAGED) {
    p.num_splits_dynamic_ptr = p.tile_count_semaphore + 1;  // their first kernel sets both
  } else {
    cudaMemsetAsync(p.tile_count_semaphore, 0, sizeof(int), stream);
  }
  launch_forward(p, stream);
  return 0;
}

#if FA3_BACKWARD
int attncheck_backward(const attncheck_call* call) {
  Flash_bwd_params p = parameters_of(*call);
  SET_TENSOR(do, call->d_o);
  SET_TENSOR(dq, call->dq);
  SET_TENSOR(dk, call->dk);
  SET_TENSOR(dv, call->dv);
  p.seqlen_q_rounded = round_up(call->queries, kBackwardRows);
  p.seqlen_k_rounded = round_up(call->keys, kBackwardKeys);
  const size_t rows = padded_rows(*call);
  float* const after_dq = static_cast<float*>(call->workspace) + rows * FA3_HEAD_SIZE;
  p.dq_accum_ptr = call->workspace;
  p.dsoftmax_sum = after_dq;
  p.softmax_lse_log2_ptr = after_dq + rows;
  p.dq_semaphore = reinterpret_cast<int*>(after_dq + 2 * rows);
  launch_backward(p, static_cast<cudaStream_t>(call->stream));
  return 0;
}
#endif
