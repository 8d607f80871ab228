// The runtime calls that load PTX while the program runs, and those that start libraries that the
// emulator cannot run.

#include <fstream>
#include <iterator>

#include "gpu/emulator/runtime/runtime.hpp"

using ptxemu::Runtime;

namespace {

/// It throws, since a caller that is given an error tends to call exit().
int refuse_library(const char* name) {
  const ptxemu::Unmodelled error(
      "it calls {}, whose kernels the emulator cannot run: use --device cuda, or keep that call "
      "out of the path that is checked",
      name);
  Runtime::enter([&](Runtime&) -> cudaError_t { throw ptxemu::Unmodelled(error); });
  throw ptxemu::Unmodelled(error);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names
extern "C" {

// Before CUDA 12.8 the headers lack these calls and their types.
#if CUDART_VERSION >= 12080
cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code,
                                cudaJitOption* /*options*/, void** /*values*/, unsigned /*count*/,
                                cudaLibraryOption* /*library_options*/, void** /*library_values*/,
                                unsigned /*library_count*/) {
  return Runtime::enter([&](Runtime& runtime) {
    Runtime::Image& image =
        runtime.images.emplace_back(nullptr, &runtime.device.load(static_cast<const char*>(code)));
    *library = reinterpret_cast<cudaLibrary_t>(&image);
    return cudaSuccess;
  });
}

cudaError_t cudaLibraryLoadFromFile(cudaLibrary_t* library, const char* path,
                                    cudaJitOption* /*options*/, void** /*values*/,
                                    unsigned /*count*/, cudaLibraryOption* /*library_options*/,
                                    void** /*library_values*/, unsigned /*library_count*/) {
  std::ifstream file(path);
  if (!file) return Runtime::enter([](Runtime&) { return cudaErrorFileNotFound; });
  const std::string text(std::istreambuf_iterator<char>(file), {});
  return cudaLibraryLoadData(library, text.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
}

/// The handle is the address of the kernel's syntax.
cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  return Runtime::enter([&](Runtime& runtime) {
    auto* image = reinterpret_cast<Runtime::Image*>(library);
    const auto& functions = image->module->syntax().functions;
    const auto found = functions.find(name);
    if (found == functions.end()) return cudaErrorSymbolNotFound;
    runtime.kernels.try_emplace(&found->second, image, name);
    *kernel = reinterpret_cast<cudaKernel_t>(const_cast<ptxemu::Function*>(&found->second));
    return cudaSuccess;
  });
}
#endif

int cublasCreate_v2() {
  return refuse_library("cuBLAS");
}
int cublasLtCreate() {
  return refuse_library("cuBLASLt");
}
int cudnnCreate() {
  return refuse_library("cuDNN");
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
