#include "gate/subjects/cuda/worker/library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "gate/subjects/cuda/worker/cuda_runtime.hpp"

namespace attncheck::worker {

namespace {

std::string_view advice_on(std::string_view error) {
  const auto has = [&](std::string_view part) {
    return error.find(part) != std::string_view::npos;
  };
  if (has("libcudart.so.")) {
    return ". It is built for another CUDA: rebuild it with nvcc 13, or give --kernel its source";
  }
  if (has("libtorch") || has("libc10")) {
    return ". Give --kernel its source, which is then built without PyTorch";
  }
  if (has("undefined symbol: cublas")) return ". Add --nvcc=-lcublas; cuBLAS runs only on a GPU";
  return has("undefined symbol") ? ". Add the file that defines it with --source" : "";
}

}  // namespace

Library load_library(const std::string& path) {
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    const std::string error = dlerror();
    throw BadLibrary(fmt::format("cannot load the kernel: {}{}", error, advice_on(error)));
  }
  const auto find = [&]<class Function>(Function& to, const char* name, bool required) {
    to = reinterpret_cast<Function>(dlsym(handle, name));
    if (to == nullptr && required) {
      throw BadLibrary(fmt::format("{} does not define {}; see include/attncheck.h", path, name));
    }
  };

  decltype(&attncheck_declare) declare = nullptr;
  find(declare, "attncheck_declare", true);
  // Under a runtime of its own, its kernels would run unseen, or not at all.
  if (dlsym(handle, "cudaMalloc") != runtime_symbol("cudaMalloc")) {
    throw BadLibrary(fmt::format(
        "{} is not linked with the shared runtime of CUDA 13: build it with nvcc -cudart shared",
        path));
  }
  const attncheck_declaration* declared = declare();
  if (declared == nullptr || declared->size < offsetof(attncheck_declaration, features)) {
    throw BadLibrary("attncheck_declare must return a declaration whose size field is its sizeof");
  }
  Library library;
  std::memcpy(&library.declaration, declared, std::min(declared->size, sizeof *declared));

  find(library.forward, "attncheck_forward", true);
  find(library.backward, "attncheck_backward",
       (library.declaration.features & ATTNCHECK_BACKWARD) != 0);
  find(library.workspace_bytes, "attncheck_workspace_bytes", false);
  find(library.split_count, "attncheck_split_count", false);
  return library;
}

}  // namespace attncheck::worker
