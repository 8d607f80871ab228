// The tensors of an attncheck_call, for a launcher that takes torch::Tensor. It is built on the
// stand-in for PyTorch's headers, so it needs no PyTorch.
#pragma once

#include <torch/extension.h>

#include "attncheck.h"

namespace attncheck {

/// Views of the call's memory. What the call or the pass lacks is undefined.
struct TorchTensors {
  torch::Tensor q, k, v, o, lse, d_o, dq, dk, dv;
  torch::Tensor cu_seqlens_q, cu_seqlens_k, seqused_k, block_table;
  torch::Tensor q_descale, k_descale, v_descale;

  /// `layout` is the order of axes that the launcher expects: ATTNCHECK_BHSD or ATTNCHECK_BSHD. The
  /// tensors of a packed batch have no axis for it, unless they are paged.
  TorchTensors(const attncheck_call* call, int layout) {
    const bool packed = call->cu_seqlens_q != nullptr;
    const auto view = [&](const attncheck_tensor& t, bool of_keys, int channels, uint32_t type) {
      if (t.data == nullptr) return torch::Tensor();
      const bool is_flat = packed && (!of_keys || call->block_table == nullptr);
      int rows = of_keys ? call->kv_rows : call->queries;
      if (is_flat) rows = of_keys ? call->total_keys : call->total_queries;
      const int entries = of_keys ? call->kv_entries : call->batch;
      torch::Tensor tensor(
          t.data, {is_flat ? 1 : entries, of_keys ? call->kv_heads : call->heads, rows, channels},
          {t.batch_stride, t.head_stride, t.row_stride, 1}, on_device(type_of(type)));
      if (layout != ATTNCHECK_BHSD) tensor = tensor.transpose(1, 2);
      return is_flat ? tensor.squeeze(0) : tensor;
    };
    const bool is_fp8 = call->dtype == ATTNCHECK_E4M3 || call->dtype == ATTNCHECK_E5M2;
    const uint32_t of_outputs = is_fp8 ? uint32_t{ATTNCHECK_BF16} : call->dtype;
    q = view(call->q, false, call->head_size, call->dtype);
    k = view(call->k, true, call->head_size, call->kv_dtype);
    v = view(call->v, true, call->value_size, call->kv_dtype);
    o = view(call->o, false, call->value_size, of_outputs);
    d_o = view(call->d_o, false, call->value_size, of_outputs);
    dq = view(call->dq, false, call->head_size, of_outputs);
    dk = view(call->dk, true, call->head_size, of_outputs);
    dv = view(call->dv, true, call->value_size, of_outputs);

    lse = packed ? array(call->lse, {call->heads, call->total_queries})
                 : array(call->lse, {call->batch, call->heads, call->queries});
    cu_seqlens_q = array(call->cu_seqlens_q, {call->batch + 1});
    cu_seqlens_k = array(call->cu_seqlens_k, {call->batch + 1});
    seqused_k = array(call->seqused_k, {call->batch});
    block_table = array(call->block_table, {call->batch, call->pages_per_sequence});
    q_descale = array(call->q_descale, {call->batch, call->kv_heads});
    k_descale = array(call->k_descale, {call->batch, call->kv_heads});
    v_descale = array(call->v_descale, {call->batch, call->kv_heads});
  }

 private:
  static torch::TensorOptions on_device(torch::ScalarType type) {
    return torch::dtype(type).device(torch::kCUDA);
  }

  static torch::ScalarType type_of(uint32_t type) {
    switch (type) {
      case ATTNCHECK_FP16: return torch::kHalf;
      case ATTNCHECK_BF16: return torch::kBFloat16;
      case ATTNCHECK_E4M3: return torch::kFloat8_e4m3fn;
      case ATTNCHECK_E5M2: return torch::kFloat8_e5m2;
      default: return torch::kFloat;
    }
  }

  /// Of float or int32_t.
  template <class T>
  static torch::Tensor array(const T* data, const torch::IntArrayRef& sizes) {
    if (data == nullptr) return {};
    return torch::from_blob(const_cast<T*>(data), sizes,
                            on_device(std::is_same_v<T, float> ? torch::kFloat : torch::kInt));
  }
};

}  // namespace attncheck
