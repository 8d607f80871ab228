// The tensors of an attncheck_call, for a launcher that takes torch::Tensor. It is built on the
// stand-in for PyTorch's headers, so it needs no PyTorch.
#pragma once

#include <torch/extension.h>

#include "attncheck.h"

namespace attncheck {

/// Views of the call's memory. Those of the backward pass are undefined in the forward pass.
struct TorchTensors {
  torch::Tensor q, k, v, o, lse, d_o, dq, dk, dv;

  /// `layout` is the order of axes that the launcher expects: ATTNCHECK_BHSD or ATTNCHECK_BSHD.
  TorchTensors(const attncheck_call* call, int layout) {
    TORCH_CHECK(call->cu_seqlens_q == nullptr, "TorchTensors does not take packed batches");
    torch::ScalarType type = call->dtype == ATTNCHECK_FP16 ? torch::kHalf : torch::kBFloat16;
    if (call->dtype == ATTNCHECK_FP32) type = torch::kFloat;
    const auto view = [&](const attncheck_tensor& t, int heads, int rows) {
      if (t.data == nullptr) return torch::Tensor();
      const torch::Tensor bhsd(t.data, {call->batch, heads, rows, call->head_size},
                               {t.batch_stride, t.head_stride, t.row_stride, 1},
                               torch::dtype(type).device(torch::kCUDA));
      return layout == ATTNCHECK_BHSD ? bhsd : bhsd.transpose(1, 2);
    };
    q = view(call->q, call->heads, call->queries);
    k = view(call->k, call->kv_heads, call->keys);
    v = view(call->v, call->kv_heads, call->keys);
    o = view(call->o, call->heads, call->queries);
    d_o = view(call->d_o, call->heads, call->queries);
    dq = view(call->dq, call->heads, call->queries);
    dk = view(call->dk, call->kv_heads, call->keys);
    dv = view(call->dv, call->kv_heads, call->keys);
    if (call->lse == nullptr) return;
    lse = {call->lse,
           {call->batch, call->heads, call->queries},
           {call->heads * call->queries, call->queries, 1},
           torch::device(torch::kCUDA)};
  }
};

}  // namespace attncheck
