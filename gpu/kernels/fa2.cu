// FlashAttention-2 behind attncheck's C interface: what it takes, and how a call becomes launches.
//
// Each pass has a dense kernel and a general one, from the same source. Only the general one has
// the hooks for caches, a bias, sinks, dropout and a head size of V's own, so other calls pay
// nothing.
//
// In these files, `// guard` marks a test of bounds, which scripts/mutate_ptx.py loosens.

#include <algorithm>
#include <cstring>

#include "attncheck.h"
#include "rowwise.cuh"

// The head sizes that get kernels, rising. Any other multiple of 8 runs on the next one up.
#ifndef FA2_HEAD_SIZES
#define FA2_HEAD_SIZES 32, 64, 96, 128, 192, 256
#endif
// With false, the general kernels and their features are left out.
#ifndef FA2_GENERAL
#define FA2_GENERAL true
#endif

namespace fa2 {
namespace {

constexpr int kLargestHeadSize = std::max({FA2_HEAD_SIZES});
constexpr int kRefused = 1;

// A shorter split spends more on its query tile and its state than on its keys.
constexpr int kMinKeysPerSplit = 256;
// Each split, and each slice of dQ, costs a float32 copy of the output.
constexpr int kMaxChosenParts = 32;

/// General kernels are built for half as many head sizes, to keep the build short.
[[maybe_unused]] constexpr int general_size(int head_size) {
  if (head_size <= 64) return 64;
  return head_size <= 128 ? 128 : 256;
}

bool needs_general_kernels(const attncheck_call& call) {
  return call.seqused_k || call.bias.data || call.sinks || call.dropout_p != 0 ||
         call.value_size != call.head_size;
}

/// The call in this version's struct. The fields that an older caller lacks are neutral.
attncheck_call complete(const attncheck_call* given) {
  attncheck_call call{};
  std::memcpy(&call, given, std::min(given->size, sizeof call));
  if (call.value_size == 0) call.value_size = call.head_size;
  return call;
}

bool is_supported(const attncheck_call& call) {
  return call.size >= offsetof(attncheck_call, value_size) && call.head_size % 8 == 0 &&
         call.value_size % 8 == 0 && query_rows(call) <= INT32_MAX && call.dropout_p >= 0 &&
         call.dropout_p < 1;
}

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

/// Zeroes the rows of dK and dV that no block of the backward kernel writes.
void clear_key_gradients(const attncheck_call& call, bool general) {
  for (const auto& [gradient, channels] :
       {std::pair{call.dk, call.head_size}, std::pair{call.dv, call.value_size}}) {
    if (general) {
      launch(call, clear_unused_keys_kernel, int64_t{call.batch} * call.kv_heads, kRowwiseThreads,
             0, call, gradient, channels);
    }
    if (call.cu_seqlens_k) {
      launch(call, clear_spare_rows_kernel, call.kv_heads, kRowwiseThreads, 0, gradient, nullptr,
             call.cu_seqlens_k + call.batch, call.total_keys, channels);
    }
  }
}

template <class T, int D, bool General>
struct Passes {
  static int64_t query_tiles(const attncheck_call& call) {
    return int64_t{call.batch} * call.heads *
           ceil_div(call.queries, ForwardTiling<D, General>::kRows);
  }

  static int split_count(const attncheck_call& call) {
    if (call.splits > 0) return call.splits;
    // With four fifths of the device busy, a merge costs about what the rest would gain.
    if (5 * query_tiles(call) >= 4 * device_attribute(cudaDevAttrMultiProcessorCount)) return 1;
    return parts_to_fill_device(query_tiles(call), call.keys / kMinKeysPerSplit);
  }

  static Sums plan_sums(const attncheck_call& call) {
    const int tiles = ceil_div(call.keys, BackwardTiling<D, false, General>::kKeys);
    if (call.deterministic == 0) return {nullptr, nullptr, D, tiles, 1, plan_bias_sums(call)};
    const int blocks = parts_to_fill_device(int64_t{call.batch} * call.kv_heads, tiles);
    return {nullptr, nullptr, D, blocks, blocks, plan_bias_sums(call)};
  }

  static size_t workspace_bytes(const attncheck_call& call, bool backward) {
    const size_t row = D * sizeof(float);
    if (backward) {
      const Sums sums = plan_sums(call);
      return query_rows(call) * (sizeof(float2) + sums.slices * row) +
             sums.dbias.count * sizeof(float);
    }
    const int splits = split_count(call);
    return splits == 1 ? 0 : splits * query_rows(call) * (sizeof(float2) + row);
  }

  static void forward(const attncheck_call& call) {
    using Tiling = ForwardTiling<D, General>;
    Partials partials{split_count(call), static_cast<float*>(call.workspace), nullptr};
    if (partials.splits > 1) {
      partials.ml = reinterpret_cast<float2*>(partials.u + partials.splits * query_rows(call) * D);
    }
    launch(call, forward_kernel<T, D, General>, query_tiles(call) * partials.splits,
           Tiling::kThreads, Tiling::kSharedBytes, call, partials);
    if (partials.splits > 1) launch_rowwise(call, merge_kernel<T, D>, partials);
    if (call.cu_seqlens_q) {
      launch(call, clear_spare_rows_kernel, call.heads, kRowwiseThreads, 0, call.o, call.lse,
             call.cu_seqlens_q + call.batch, call.total_queries, call.value_size);
    }
  }

  template <bool Roomy>
  static void launch_backward(const attncheck_call& call, const Sums& sums) {
    using Tiling = BackwardTiling<D, Roomy, General>;
    launch(call, backward_kernel<T, D, Roomy, General>,
           int64_t{call.batch} * call.kv_heads * sums.blocks, Tiling::kThreads,
           Tiling::kSharedBytes, call, sums);
  }

  static void backward(const attncheck_call& call) {
    Sums sums = plan_sums(call);
    sums.dq = static_cast<float*>(call.workspace);
    sums.stats = sums.dq + sums.slices * query_rows(call) * D;
    sums.dbias.layout.data = sums.stats + 2 * query_rows(call);

    launch_rowwise(call, prepare_kernel<T>, sums);
    if (call.dbias.data) {
      cudaMemsetAsync(sums.dbias.layout.data, 0, sums.dbias.count * sizeof(float),
                      static_cast<cudaStream_t>(call.stream));
    }
    // This is the only size that gains enough for a second kernel.
    constexpr bool kRoomy = D == 128 && !General;
    if (device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) >=
        BackwardTiling<D, kRoomy, General>::kSharedBytes) {
      launch_backward<kRoomy>(call, sums);
    } else {
      launch_backward<false>(call, sums);
    }
    launch_rowwise(call, finish_dq_kernel<T>, sums);
    clear_key_gradients(call, General);
    if (call.dbias.data) {
      const int64_t count = elements_of(shape_of(call.dbias, call));
      launch(call, finish_dbias_kernel<T>, (count + kRowwiseThreads - 1) / kRowwiseThreads,
             kRowwiseThreads, 0, call, sums.dbias, count);
    }
    if (call.dsinks) {
      launch(call, dsinks_kernel, call.heads, 32, 0, call, sums.stats,
             sums.stats + query_rows(call));
    }
  }
};

template <class T, int... Sizes, class Use>
bool with_passes_of_type(const attncheck_call& call, const Use& use) {
  const int size = std::max(call.head_size, call.value_size);
  if (!needs_general_kernels(call)) {
    return ((size <= Sizes && (use(Passes<T, Sizes, false>{}), true)) || ...);
  }
  if constexpr (FA2_GENERAL) {
    return ((size <= Sizes && (use(Passes<T, general_size(Sizes), true>{}), true)) || ...);
  } else {
    return false;
  }
}

/// Calls use(Passes<T, D, General>{}) with those that take the call. False if there are none.
template <class Use>
bool with_passes(const attncheck_call& call, const Use& use) {
  if (!is_supported(call)) return false;
  if (call.dtype == ATTNCHECK_FP16) return with_passes_of_type<half, FA2_HEAD_SIZES>(call, use);
  return call.dtype == ATTNCHECK_BF16 &&
         with_passes_of_type<nv_bfloat16, FA2_HEAD_SIZES>(call, use);
}

int run_pass(const attncheck_call& call, bool backward) {
  if (backward && call.block_table) return kRefused;
  if (call.workspace_bytes < attncheck_workspace_bytes(&call, backward ? 1 : 0)) return kRefused;
  const bool taken = with_passes(
      call, [&](auto passes) { backward ? passes.backward(call) : passes.forward(call); });
  return taken ? cudaGetLastError() : kRefused;
}

attncheck_declaration make_declaration() {
  attncheck_declaration declared{};
  declared.size = sizeof declared;
  declared.name = "fa2";
  declared.dtypes = ATTNCHECK_FP16 | ATTNCHECK_BF16;
  int count = 0;
  for (int size = 8; size <= kLargestHeadSize; size += 8) {
    // The list has room for 32 entries, so one rare size makes way for the pair. It still runs.
    if (size != 232) declared.head_sizes[count++] = size;
  }
  if (FA2_GENERAL && kLargestHeadSize >= 192) {
    declared.head_sizes[count] = 192;
    declared.value_sizes[count] = 128;
  }
  declared.layouts = ATTNCHECK_STRIDED;
  declared.masks = ATTNCHECK_NO_MASK | ATTNCHECK_CAUSAL_BOTTOM_RIGHT | ATTNCHECK_CAUSAL_TOP_LEFT;
  declared.features = ATTNCHECK_LSE | ATTNCHECK_BACKWARD | ATTNCHECK_UNEQUAL_LENGTHS |
                      ATTNCHECK_GROUPED_HEADS | ATTNCHECK_ANY_SCALE | ATTNCHECK_WINDOW |
                      ATTNCHECK_SOFTCAP | ATTNCHECK_ALIBI | ATTNCHECK_VARLEN | ATTNCHECK_SPLITS |
                      ATTNCHECK_DETERMINISTIC;
  if (FA2_GENERAL) {
    declared.features |= ATTNCHECK_USED_LENGTHS | ATTNCHECK_PAGED | ATTNCHECK_BIAS |
                         ATTNCHECK_BIAS_GRADIENT | ATTNCHECK_SINKS | ATTNCHECK_SINK_GRADIENT |
                         ATTNCHECK_DROPOUT;
  }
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
  return fa2::run_pass(fa2::complete(call), false);
}

int attncheck_backward(const attncheck_call* call) {
  return fa2::run_pass(fa2::complete(call), true);
}

size_t attncheck_workspace_bytes(const attncheck_call* call, int backward) {
  const attncheck_call whole = fa2::complete(call);
  size_t bytes = 0;
  fa2::with_passes(whole,
                   [&](auto passes) { bytes = passes.workspace_bytes(whole, backward != 0); });
  return bytes;
}

int attncheck_split_count(const attncheck_call* call) {
  const attncheck_call whole = fa2::complete(call);
  int count = 0;
  fa2::with_passes(whole, [&](auto passes) { count = passes.split_count(whole); });
  return count;
}
