// One instance of FlashAttention-3's own launch code. A whole file of their instances would take
// many times as long to compile.

#include "fa3_variant.h"
#include "flash_fwd_launch_template.h"
#include "flash_prepare_scheduler.cu"

using Output =
    std::conditional_t<FA3_DTYPE == ATTNCHECK_FP16, cutlass::half_t, cutlass::bfloat16_t>;
using Input = std::conditional_t<FA3_DTYPE == ATTNCHECK_E4M3, cutlass::float_e4m3_t, Output>;

void launch_forward(Flash_fwd_params& params, cudaStream_t stream) {
  run_flash_fwd<90, FA3_HEAD_SIZE, FA3_HEAD_SIZE, FA3_CLUSTER, Input, Output, FA3_CAUSAL,
                /*Is_local=*/false, /*Has_softcap=*/false, /*Varlen=*/FA3_PAGED,
                /*PagedKVNonTMA=*/FA3_PAGED, /*AppendKV=*/false, /*HasQv=*/false,
                /*PackGQA=*/FA3_PAGED, /*Split=*/false, /*V_colmajor=*/false>(params, stream);
}

#if FA3_BACKWARD
#include "flash_bwd_launch_template.h"

void launch_backward(Flash_bwd_params& params, cudaStream_t stream) {
  run_flash_bwd<90, FA3_HEAD_SIZE, kBackwardRows, kBackwardKeys, Input, FA3_CAUSAL,
                /*Is_local=*/false, /*Has_softcap=*/false, /*Varlen=*/false,
                /*Deterministic=*/false, /*GQA=*/false, 2, 2, true, false, false, 2, 1, 2, 1,
                false>(params, stream);
}
#endif
