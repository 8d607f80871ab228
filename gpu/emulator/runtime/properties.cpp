#include "gpu/emulator/runtime/properties.hpp"

#include <driver_types.h>

#include <cstring>
#include <vector>

#include "gpu/emulator/errors.hpp"

namespace ptxemu {
namespace {

struct Property {
  int attribute;
  u64 value;
  std::size_t offset_in_12 = 0;  // of its field of cudaDeviceProp, if it has one
  std::size_t offset_in_13 = 0;
  std::size_t bytes = sizeof(int);
};

constexpr int kNoAttribute = -1;
constexpr int kVirtualMemorySupported = 102;  // only the driver has a name for it
constexpr std::size_t kWide = sizeof(std::size_t);

std::vector<Property> properties_of(const Architecture& a) {
  return {
      {kNoAttribute, kGlobalBytes, 288, 288, kWide},
      {cudaDevAttrMaxSharedMemoryPerBlock, kDefaultSharedBytes, 296, 296, kWide},
      {cudaDevAttrMaxRegistersPerBlock, kRegistersPerMultiprocessor, 304, 304},
      {cudaDevAttrWarpSize, kLanes, 308, 308},
      {cudaDevAttrMaxThreadsPerBlock, kMostThreads, 320, 320},
      {cudaDevAttrMaxBlockDimX, kLargestBlock.x, 324, 324},
      {cudaDevAttrMaxBlockDimY, kLargestBlock.y, 328, 328},
      {cudaDevAttrMaxBlockDimZ, kLargestBlock.z, 332, 332},
      {cudaDevAttrMaxGridDimX, kLargestGrid.x, 336, 336},
      {cudaDevAttrMaxGridDimY, kLargestGrid.y, 340, 340},
      {cudaDevAttrMaxGridDimZ, kLargestGrid.z, 344, 344},
      {cudaDevAttrTotalConstantMemory, 64 << 10, 352, 352, kWide},
      {cudaDevAttrComputeCapabilityMajor, u64(a.capability / 10), 360, 360},
      {cudaDevAttrComputeCapabilityMinor, u64(a.capability % 10), 364, 364},
      {cudaDevAttrMultiProcessorCount, u64(a.multiprocessors), 388, 384},
      {cudaDevAttrUnifiedAddressing, 1, 604, 588},
      {cudaDevAttrL2CacheSize, u64(a.l2_mib) << 20, 616, 596},
      {cudaDevAttrMaxThreadsPerMultiProcessor, u64(a.threads_per_multiprocessor), 624, 604},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, a.shared_kib_per_multiprocessor << 10, 640, 624,
       kWide},
      {cudaDevAttrMaxRegistersPerMultiprocessor, kRegistersPerMultiprocessor, 648, 632},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, a.most_shared_bytes(), 696, 672, kWide},
      {cudaDevAttrMaxBlocksPerMultiprocessor, u64(a.blocks_per_multiprocessor), 712, 688},
      {cudaDevAttrReservedSharedMemoryPerBlock, kReservedSharedBytes, 720, 696, kWide},
      {cudaDevAttrMemoryPoolsSupported, 1, 744, 720},
      {cudaDevAttrClusterLaunch, u64(a.is_hopper())},
      // A launcher that asks for these first then takes the path that can be emulated.
      {cudaDevAttrCooperativeLaunch, 0},
      {cudaDevAttrManagedMemory, 0},
      {cudaDevAttrIntegrated, 0},
      {kVirtualMemorySupported, 0},
  };
}

}  // namespace

int attribute_of(const Architecture& architecture, int attribute) {
  for (const Property& property : properties_of(architecture)) {
    if (property.attribute == attribute) return static_cast<int>(property.value);
  }
  throw Unmodelled("the device's attribute {}", attribute);
}

void write_properties(const Architecture& architecture, int cuda, std::byte* to) {
  std::memset(to, 0, cuda == 12 ? 1032 : 1008);
  architecture.description().copy(reinterpret_cast<char*>(to), sizeof(cudaDeviceProp::name) - 1);
  for (const Property& property : properties_of(architecture)) {
    const std::size_t offset = cuda == 12 ? property.offset_in_12 : property.offset_in_13;
    if (offset != 0) std::memcpy(to + offset, &property.value, property.bytes);
  }
}

}  // namespace ptxemu
