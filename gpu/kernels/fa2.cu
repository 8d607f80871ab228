// FlashAttention-2 behind attncheck's C interface: what it takes, and how a call becomes launches.
//
// In these files, `// guard` marks a test of bounds, which scripts/mutate_ptx.py loosens.

#include <algorithm>

#include "attncheck.h"
#include "rowwise.cuh"

// The head sizes that get kernels, rising. Any other multiple of 8 runs on the next one up.
#ifndef FA2_HEAD_SIZES
#define FA2_HEAD_SIZES 32, 64, 96, 128, 192, 256
#endif

namespace fa2 {
namespace {

constexpr int kLargestHeadSize = std::max({FA2_HEAD_SIZES});
constexpr int kRefused = 1;

// A shorter split spends more on its query tile and its state than on its keys.
constexpr int kMinKeysPerSplit = 256;
// Each split, and each slice of dQ, costs a float32 copy of the output.
constexpr int kMaxChosenParts = 32;

int device_attribute(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 1;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&value, attribute, device);
  return value;
}

/// Into how many parts to cut the work of `blocks` blocks, to give each multiprocessor one.
int parts_to_fill_device(int64_t blocks, int most) {
  const int64_t wanted = (device_attribute(cudaDevAttrMultiProcessorCount) + blocks - 1) / blocks;
  return static_cast<int>(std::clamp<int64_t>(wanted, 1, std::clamp(most, 1, kMaxChosenParts)));
}

template <class... Parameters, class... Arguments>
void launch(const attncheck_call& call, void (*kernel)(Parameters...), int64_t blocks, int threads,
            int shared_bytes, Arguments... arguments) {
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  // A count that no grid can hold becomes 0, which the runtime refuses.
  const auto grid = static_cast<unsigned>(blocks <= INT32_MAX ? blocks : 0);
  kernel<<<grid, threads, shared_bytes, static_cast<cudaStream_t>(call.stream)>>>(arguments...);
}

template <class State>
void launch_rowwise(const attncheck_call& call, void (*kernel)(attncheck_call, State),
                    State state) {
  const int64_t blocks = (query_rows(call) + kRowwiseRows - 1) / kRowwiseRows;
  launch(call, kernel, blocks, kRowwiseThreads, 0, call, state);
}

template <class T, int D>
struct Passes {
  static int64_t query_tiles(const attncheck_call& call) {
    return int64_t{call.batch} * call.heads * ceil_div(call.queries, ForwardTiling<D>::kRows);
  }

  static int split_count(const attncheck_call& call) {
    if (call.splits > 0) return call.splits;
    // With four fifths of the device busy, a merge costs about what the rest would gain.
    if (5 * query_tiles(call) >= 4 * device_attribute(cudaDevAttrMultiProcessorCount)) return 1;
    return parts_to_fill_device(query_tiles(call), call.keys / kMinKeysPerSplit);
  }

  static Sums plan_sums(const attncheck_call& call) {
    const int tiles = ceil_div(call.keys, BackwardTiling<D, false>::kKeys);
    if (call.deterministic == 0) return {nullptr, nullptr, D, tiles, 1};
    const int blocks = parts_to_fill_device(int64_t{call.batch} * call.kv_heads, tiles);
    return {nullptr, nullptr, D, blocks, blocks};
  }

  static size_t workspace_bytes(const attncheck_call& call, bool backward) {
    const size_t row = D * sizeof(float);
    if (backward) return query_rows(call) * (sizeof(float2) + plan_sums(call).slices * row);
    const int splits = split_count(call);
    return splits == 1 ? 0 : splits * query_rows(call) * (sizeof(float2) + row);
  }

  static void forward(const attncheck_call& call) {
    using Tiling = ForwardTiling<D>;
    Partials partials{split_count(call), static_cast<float*>(call.workspace), nullptr};
    if (partials.splits > 1) {
      partials.ml = reinterpret_cast<float2*>(partials.u + partials.splits * query_rows(call) * D);
    }
    launch(call, forward_kernel<T, D>, query_tiles(call) * partials.splits, Tiling::kThreads,
           Tiling::kSharedBytes, call, partials);
    if (partials.splits > 1) launch_rowwise(call, merge_kernel<T, D>, partials);
    if (call.cu_seqlens_q) {
      launch(call, clear_spare_rows_kernel, call.heads, kRowwiseThreads, 0, call.o, call.lse,
             call.cu_seqlens_q + call.batch, call.total_queries, call.head_size);
    }
  }

  template <bool Roomy>
  static void launch_backward(const attncheck_call& call, const Sums& sums) {
    using Tiling = BackwardTiling<D, Roomy>;
    launch(call, backward_kernel<T, D, Roomy>, int64_t{call.batch} * call.kv_heads * sums.blocks,
           Tiling::kThreads, Tiling::kSharedBytes, call, sums);
  }

  static void backward(const attncheck_call& call) {
    Sums sums = plan_sums(call);
    sums.dq = static_cast<float*>(call.workspace);
    sums.stats = sums.dq + sums.slices * query_rows(call) * D;

    launch_rowwise(call, prepare_kernel<T>, sums);
    constexpr bool kRoomy = D == 128;  // the only size that gains enough for a second kernel
    if (device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) >=
        BackwardTiling<D, kRoomy>::kSharedBytes) {
      launch_backward<kRoomy>(call, sums);
    } else {
      launch_backward<false>(call, sums);
    }
    launch_rowwise(call, finish_dq_kernel<T>, sums);
    if (!call.cu_seqlens_k) return;
    for (const attncheck_tensor& gradient : {call.dk, call.dv}) {
      launch(call, clear_spare_rows_kernel, call.kv_heads, kRowwiseThreads, 0, gradient, nullptr,
             call.cu_seqlens_k + call.batch, call.total_keys, call.head_size);
    }
  }
};

/// Calls use(Passes<T, D>{}) for the call's type and head size. False if there are none.
template <int... Sizes, class Use>
bool with_passes(const attncheck_call& call, const Use& use) {
  if (call.size < sizeof call || call.head_size % 8 != 0 || query_rows(call) > INT32_MAX) {
    return false;
  }
  if (call.dtype == ATTNCHECK_FP16) {
    return ((call.head_size <= Sizes && (use(Passes<half, Sizes>{}), true)) || ...);
  }
  return call.dtype == ATTNCHECK_BF16 &&
         ((call.head_size <= Sizes && (use(Passes<nv_bfloat16, Sizes>{}), true)) || ...);
}

int run_pass(const attncheck_call& call, bool backward) {
  if (call.workspace_bytes < attncheck_workspace_bytes(&call, backward ? 1 : 0)) return kRefused;
  const bool taken = with_passes<FA2_HEAD_SIZES>(
      call, [&](auto passes) { backward ? passes.backward(call) : passes.forward(call); });
  return taken ? cudaGetLastError() : kRefused;
}

attncheck_declaration make_declaration() {
  attncheck_declaration declared{};
  declared.size = sizeof declared;
  declared.name = "fa2";
  declared.dtypes = ATTNCHECK_FP16 | ATTNCHECK_BF16;
  for (int i = 0; i < kLargestHeadSize / 8; ++i) declared.head_sizes[i] = 8 * (i + 1);
  declared.layouts = ATTNCHECK_STRIDED;
  declared.masks = ATTNCHECK_NO_MASK | ATTNCHECK_CAUSAL_BOTTOM_RIGHT | ATTNCHECK_CAUSAL_TOP_LEFT;
  declared.features = ATTNCHECK_LSE | ATTNCHECK_BACKWARD | ATTNCHECK_UNEQUAL_LENGTHS |
                      ATTNCHECK_GROUPED_HEADS | ATTNCHECK_ANY_SCALE | ATTNCHECK_WINDOW |
                      ATTNCHECK_SOFTCAP | ATTNCHECK_ALIBI | ATTNCHECK_VARLEN | ATTNCHECK_SPLITS |
                      ATTNCHECK_DETERMINISTIC;
  declared.conventions = ATTNCHECK_CLEARS_SPARE_ROWS;
  return declared;
}

}  // namespace
}  // namespace fa2

const attncheck_declaration* attncheck_declare() {
  static const attncheck_declaration kDeclaration = fa2::make_declaration();
  return &kDeclaration;
}

int attncheck_forward(const attncheck_call* call) {
  return fa2::run_pass(*call, false);
}

int attncheck_backward(const attncheck_call* call) {
  return fa2::run_pass(*call, true);
}

size_t attncheck_workspace_bytes(const attncheck_call* call, int backward) {
  size_t bytes = 0;
  fa2::with_passes<FA2_HEAD_SIZES>(
      *call, [&](auto passes) { bytes = passes.workspace_bytes(*call, backward != 0); });
  return bytes;
}

int attncheck_split_count(const attncheck_call* call) {
  int count = 0;
  fa2::with_passes<FA2_HEAD_SIZES>(*call, [&](auto passes) { count = passes.split_count(*call); });
  return count;
}
