// The tensors of an attncheck_call, for a launcher that takes torch::Tensor. It is built on the
// stand-in for PyTorch's headers, so it needs no PyTorch.
#pragma once

#include <torch/extension.h>

#include "attncheck.h"

namespace attncheck {

/// Views of the call's memory. Those of the backward pass are undefined in the forward pass.
struct TorchTensors {
  torch::Tensor q, k, v, o, lse, d_o, dq, dk, dv;
  torch::Tensor seqused_k, block_table;  // undefined if the call has none

  /// `layout` is the order of axes that the launcher expects: ATTNCHECK_BHSD or ATTNCHECK_BSHD.
  TorchTensors(const attncheck_call* call, int layout) {
    TORCH_CHECK(call->cu_seqlens_q == nullptr, "TorchTensors does not take packed batches");
    const bool has_fp8 = call->kv_dtype != call->dtype || call->dtype > ATTNCHECK_FP32;
    TORCH_CHECK(!has_fp8, "TorchTensors does not take FP8");
    torch::ScalarType type = call->dtype == ATTNCHECK_FP16 ? torch::kHalf : torch::kBFloat16;
    if (call->dtype == ATTNCHECK_FP32) type = torch::kFloat;
    const auto view = [&](const attncheck_tensor& t, bool of_keys, int channels) {
      if (t.data == nullptr) return torch::Tensor();
      const torch::Tensor bhsd(
          t.data,
          {of_keys ? call->kv_entries : call->batch, of_keys ? call->kv_heads : call->heads,
           of_keys ? call->kv_rows : call->queries, channels},
          {t.batch_stride, t.head_stride, t.row_stride, 1},
          torch::dtype(type).device(torch::kCUDA));
      return layout == ATTNCHECK_BHSD ? bhsd : bhsd.transpose(1, 2);
    };
    q = view(call->q, false, call->head_size);
    k = view(call->k, true, call->head_size);
    v = view(call->v, true, call->value_size);
    o = view(call->o, false, call->value_size);
    d_o = view(call->d_o, false, call->value_size);
    dq = view(call->dq, false, call->head_size);
    dk = view(call->dk, true, call->head_size);
    dv = view(call->dv, true, call->value_size);

    const auto integers = torch::dtype(torch::kInt32).device(torch::kCUDA);
    if (call->seqused_k != nullptr) {
      seqused_k = {const_cast<int32_t*>(call->seqused_k), {call->batch}, {1}, integers};
    }
    if (call->block_table != nullptr) {
      block_table = {const_cast<int32_t*>(call->block_table),
                     {call->batch, call->pages_per_sequence},
                     {call->pages_per_sequence, 1},
                     integers};
    }
    if (call->lse == nullptr) return;
    lse = {call->lse,
           {call->batch, call->heads, call->queries},
           {call->heads * call->queries, call->queries, 1},
           torch::device(torch::kCUDA)};
  }
};

}  // namespace attncheck
