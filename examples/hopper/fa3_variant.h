// Which of FlashAttention-3's kernels a library holds. check.py sets these macros, and always
// FA3_DTYPE and FA3_HEAD_SIZE.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "attncheck.h"
#include "flash.h"

#ifndef FA3_CAUSAL
#define FA3_CAUSAL 0
#endif
#ifndef FA3_CLUSTER
#define FA3_CLUSTER 1
#endif
#ifndef FA3_PAGED
#define FA3_PAGED 0
#endif
#ifndef FA3_BACKWARD
#define FA3_BACKWARD 0
#endif

// The tiles of the backward pass, as their run_mha_bwd_hdim128 has them under a causal mask.
constexpr int kBackwardRows = 64;
constexpr int kBackwardKeys = 128;

void launch_forward(Flash_fwd_params& params, cudaStream_t stream);
void launch_backward(Flash_bwd_params& params, cudaStream_t stream);
