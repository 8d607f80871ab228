// With the stand-in's objects, and without its control functions, this makes a runtime that the
// worker takes for a GPU's. It lets the code for hardware run here. Its times are made up.

#include <cuda_runtime_api.h>

#include <cstdlib>

#include "gpu/emulator/runtime/control.hpp"

[[gnu::constructor]] static void select_architecture() {
  if (const char* name = std::getenv("MOCK_ARCHITECTURE")) ptxemu_select(name);
}

extern "C" cudaError_t mock_elapsed_time(float* milliseconds, cudaEvent_t /*start*/,
                                         cudaEvent_t /*end*/) {
  *milliseconds = 2;
  return cudaSuccess;
}
