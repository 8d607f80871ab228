// FlashAttention-3's forward pass behind attncheck's C interface: what it takes, and its launch.

#include <cstring>

#include "attncheck.h"
#include "forward.cuh"

namespace fa3 {
namespace {

constexpr int kRefused = 1;

/// Found through the runtime, so that the library loads on a machine with no driver.
decltype(&cuTensorMapEncodeTiled) find_encoder() {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault,
                                   nullptr);
#else
  cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault, nullptr);
#endif
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
}

/// A box is one panel of a tile. Returns whether the driver made the map.
template <class T>
bool make_map(CUtensorMap& map, const attncheck_call& call, const attncheck_tensor& t, int rows,
              int heads, int box_rows) {
  static const auto kEncode = find_encoder();
  const cuuint64_t sizes[] = {cuuint64_t(call.head_size), cuuint64_t(rows), cuuint64_t(heads),
                              cuuint64_t(call.batch)};
  const cuuint64_t strides[] = {t.row_stride * sizeof(T), t.head_stride * sizeof(T),
                                t.batch_stride * sizeof(T)};
  const cuuint32_t box[] = {kPanelWidth / sizeof(T), cuuint32_t(box_rows), 1, 1};
  const cuuint32_t steps[] = {1, 1, 1, 1};
  return kEncode != nullptr &&
         kEncode(&map,
                 sizeof(T) == 1 ? CU_TENSOR_MAP_DATA_TYPE_UINT8 : CU_TENSOR_MAP_DATA_TYPE_UINT16, 4,
                 t.data, sizes, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                 CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                 CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
}

template <class T, int D>
int launch(const attncheck_call& call) {
  using Tiles = Tiling<T, D>;
  TensorMaps maps{};
  const int64_t blocks =
      int64_t{call.batch} * call.heads * ceil_div(call.queries, kBlockRows) * Work<Tiles>::kSlices;
  if (blocks > INT32_MAX ||
      !make_map<T>(maps.q, call, call.q, call.queries, call.heads, kConsumerRows) ||
      !make_map<T>(maps.k, call, call.k, call.keys, call.kv_heads, Tiles::kKeys) ||
      !make_map<T>(maps.v, call, call.v, call.keys, call.kv_heads, Tiles::kKeys) ||
      !make_map<typename Tiles::Output>(maps.o, call, call.o, call.queries, call.heads,
                                        kConsumerRows)) {
    return kRefused;
  }
  cudaFuncSetAttribute(forward_kernel<T, D>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                       Tiles::kSharedBytes);
  forward_kernel<T, D>
      <<<unsigned(blocks), kThreads, Tiles::kSharedBytes, static_cast<cudaStream_t>(call.stream)>>>(
          call, maps);
  return cudaGetLastError();
}

template <class T>
int launch(const attncheck_call& call) {
  // In FP8, 64 channels fill half a panel, and TMA pads them with zeros.
  constexpr int kSmallest = kPanelWidth / sizeof(T);
  switch (call.head_size) {
    case 64: return launch<T, kSmallest>(call);
    case 128: return launch<T, 128>(call);
    case 256: return launch<T, 256>(call);
    default: return kRefused;
  }
}

}  // namespace
}  // namespace fa3

const attncheck_declaration* attncheck_declare() {
  static const attncheck_declaration kDeclaration{
      sizeof kDeclaration,
      "fa3",
      ATTNCHECK_FP16 | ATTNCHECK_BF16 | ATTNCHECK_E4M3,
      {64, 128, 256},
      ATTNCHECK_STRIDED,
      ATTNCHECK_NO_MASK | ATTNCHECK_CAUSAL_BOTTOM_RIGHT | ATTNCHECK_CAUSAL_TOP_LEFT,
      ATTNCHECK_LSE | ATTNCHECK_UNEQUAL_LENGTHS | ATTNCHECK_GROUPED_HEADS | ATTNCHECK_ANY_SCALE |
          ATTNCHECK_DESCALES};
  return &kDeclaration;
}

int attncheck_forward(const attncheck_call* given) {
  attncheck_call call{};  // the fields that an older caller lacks are neutral
  std::memcpy(&call, given, std::min(given->size, sizeof call));
  switch (call.dtype) {
    case ATTNCHECK_FP16: return fa3::launch<half>(call);
    case ATTNCHECK_BF16: return fa3::launch<nv_bfloat16>(call);
    case ATTNCHECK_E4M3: return fa3::launch<fa3::E4M3>(call);
    default: return fa3::kRefused;
  }
}
