// The driver's calls that make tensor maps, and the runtime's calls by which a launcher finds them
// without being linked to the driver.

#include <dlfcn.h>

#include <cstring>

#include "gpu/emulator/async/tensor_map.hpp"
#include "gpu/emulator/runtime/runtime.hpp"

// Some versions of the headers rename them.
#undef cudaGetDriverEntryPoint
#undef cudaGetDriverEntryPointByVersion

using ptxemu::Runtime;
using ptxemu::TensorMap;
using ptxemu::u32;
using ptxemu::u64;

namespace {

/// Writes make()'s map. The driver returns its errors, and the runtime does not remember them.
template <class Make>
int write_map(void* to, const Make& make) {
  bool is_refused = false;
  const cudaError_t error = Runtime::enter([&](Runtime& runtime) {
    try {
      if (reinterpret_cast<u64>(to) % 64 != 0) {
        throw ptxemu::Refused(ptxemu::Refused::Limit::tensor_map,
                              "a tensor map is refused, since it is not aligned to 64 bytes");
      }
      const TensorMap map = make();
      std::memcpy(to, &map, sizeof map);
    } catch (const ptxemu::Refused& refused) {
      is_refused = true;
      if (runtime.refusal.empty()) runtime.refusal = refused.what();
    }
    return cudaSuccess;
  });
  return is_refused ? cudaErrorInvalidValue : error;
}

/// This library defines every call of the driver, if only to say that it is not modelled.
cudaError_t find_call(const char* name, void** function, cudaDriverEntryPointQueryResult* status) {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&Runtime::instance), &own);
  *function = dlsym(dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
  if (status != nullptr) {
    *status =
        *function != nullptr ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  }
  return cudaSuccess;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names
extern "C" {

int cuTensorMapEncodeTiled(void* map, int type, u32 rank, void* address, const u64* sizes,
                           const u64* strides, const u32* box, const u32* steps, int interleave,
                           int swizzle, int /*l2_promotion*/, int fill) {
  const u32 axes = rank <= ptxemu::kMostRank ? rank : 0;
  return write_map(map, [&] {
    return ptxemu::encode({type,
                           reinterpret_cast<u64>(address),
                           {sizes, sizes + axes},
                           {strides, strides + std::max(axes, 1U) - 1},
                           {box, box + axes},
                           {steps, steps + axes},
                           interleave,
                           swizzle,
                           fill});
  });
}

int cuTensorMapReplaceAddress(void* map, void* address) {
  const auto value = reinterpret_cast<u64>(address);
  if (value % ptxemu::kPieceBytes != 0) return cudaErrorInvalidValue;
  return write_map(map, [&] {
    TensorMap changed = *static_cast<const TensorMap*>(map);
    changed.address = value;
    return changed;
  });
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long /*flags*/,
                                    cudaDriverEntryPointQueryResult* status) {
  return find_call(name, function, status);
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* status) {
  return find_call(name, function, status);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
