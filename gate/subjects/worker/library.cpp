#include "gate/subjects/worker/library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "gate/subjects/worker/cuda_runtime.hpp"

namespace attncheck::worker {

Library load_library(const std::string& path) {
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw BadLibrary(fmt::format("cannot load the kernel: {}", dlerror()));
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
