// Makes the calls that launchers make around their kernels, and prints the answers. Occupancy is
// set beside that of NVIDIA's calculator, which is a header and needs no GPU.

#include <cuda.h>
#include <cuda_occupancy.h>

#include <cstdio>

namespace {

__global__ void speak(const char* text, double x) {
  __shared__ float room[1000];
  room[threadIdx.x] = float(x);
  __syncthreads();
  if (threadIdx.x == 1) {
    printf("%s|%5d|%-4u|%llx|%.2f|%e|%c|%%\n", text, -7, threadIdx.x, 1ULL << 40, room[0], x, 'z');
  }
}

int calculated_blocks(const cudaDeviceProp& device, int threads, size_t shared_bytes) {
  cudaFuncAttributes attributes{};
  cudaFuncGetAttributes(&attributes, speak);
  const cudaOccDeviceProp properties(device);
  const cudaOccFuncAttributes function(attributes);
  const cudaOccDeviceState state;
  cudaOccResult result{};
  cudaOccMaxActiveBlocksPerMultiprocessor(&result, &properties, &function, &state, threads,
                                          shared_bytes);
  return result.activeBlocksPerMultiprocessor;
}

}  // namespace

int main() {
  char* text = nullptr;
  cudaMalloc(&text, 5);
  cudaMemcpy(text, "text", 5, cudaMemcpyHostToDevice);
  speak<<<1, 2>>>(text, 1.5);
  cudaDeviceSynchronize();

  cudaDeviceProp device{};
  cudaGetDeviceProperties(&device, 0);
  cudaFuncSetAttribute(speak, cudaFuncAttributeMaxDynamicSharedMemorySize, 90000);
  int tried = 0;
  int alike = 0;
  for (const int threads : {1, 32, 96, 128, 416, 1024}) {
    for (const size_t shared_bytes : {0, 100, 15000, 36000, 90000, 90001}) {
      int blocks = -1;
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, speak, threads, shared_bytes);
      ++tried;
      alike += int(blocks == calculated_blocks(device, threads, shared_bytes));
    }
  }
  std::printf("occupancy: %d of %d\n", alike, tried);

  const char* name = nullptr;
  cuGetErrorName(CUDA_ERROR_INVALID_VALUE, &name);
  int multiprocessors = 0;
  cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0);
  std::printf("%s, %d multiprocessors\n", name, multiprocessors);
}
