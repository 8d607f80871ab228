// The forward pass of CUTLASS's example 88, with cooperative warpgroups and no mask.

#include "cutlass/cutlass.h"
// Their headers expect those above.
#include "collective/fmha_fusion.hpp"
#include "device/device_universal.hpp"
#include "kernel/fmha_kernel_builder.hpp"
// This one turns off a warning that they make an error.
#include "attncheck.h"

namespace {

using Element = cutlass::half_t;
using Strides = cute::tuple<int, cute::_1, cute::tuple<int, int>>;  // row, channel, batch and head
using Operation = cutlass::device::Universal<cutlass::fmha::kernel::FmhaBuilder<
    Element, float, float, cute::Shape<cute::_128, cute::_64, cute::_64>, Strides, Strides, Strides,
    cutlass::fmha::collective::ResidualFusion,
    cutlass::gemm::KernelTmaWarpSpecializedCooperative>::Kernel>;

Strides strides_of(const attncheck_tensor& t) {
  return {int(t.row_stride), {}, {int(t.batch_stride), int(t.head_stride)}};
}

Element* data_of(const attncheck_tensor& t) {
  return static_cast<Element*>(t.data);
}

}  // namespace

const attncheck_declaration* attncheck_declare() {
  static const attncheck_declaration kDeclaration{sizeof kDeclaration,
                                                  "CUTLASS example 88",
                                                  ATTNCHECK_FP16,
                                                  {64},
                                                  ATTNCHECK_BHSD,
                                                  ATTNCHECK_NO_MASK,
                                                  ATTNCHECK_LSE | ATTNCHECK_UNEQUAL_LENGTHS};
  return &kDeclaration;
}

int attncheck_forward(const attncheck_call* c) {
  if (c->dtype != ATTNCHECK_FP16 || c->head_size != 64 || c->heads != c->kv_heads ||
      c->mask != ATTNCHECK_NO_MASK) {
    return 1;
  }
  const Operation::Arguments arguments{
      {c->batch, c->heads, c->queries, c->keys, c->head_size},
      {data_of(c->q), strides_of(c->q), data_of(c->k), strides_of(c->k), data_of(c->v),
       strides_of(c->v)},
      {data_of(c->o), strides_of(c->o), c->lse, {{}, {c->heads * c->queries, c->queries}}},
      {0, cutlass::KernelHardwareInfo::query_device_multiprocessor_count(0)}};
  Operation operation;
  const bool ran = operation.initialize(arguments, nullptr) == cutlass::Status::kSuccess &&
                   operation.run(static_cast<cudaStream_t>(c->stream)) == cutlass::Status::kSuccess;
  return ran ? 0 : 1;
}
