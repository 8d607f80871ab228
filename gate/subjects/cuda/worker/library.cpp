#include "gate/subjects/cuda/worker/library.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <set>

#include "gate/subjects/cuda/worker/cuda_runtime.hpp"

namespace attncheck::worker {

namespace {

std::string_view advice_on(std::string_view error) {
  const auto has = [&](std::string_view part) {
    return error.find(part) != std::string_view::npos;
  };
  if (has("libcudart.so.")) {
    return ". It is built for another CUDA: rebuild it with nvcc 12 or 13, or give --kernel its "
           "source";
  }
  if (has("libtorch") || has("libc10")) {
    return ". Give --kernel its source, which is then built without PyTorch";
  }
  return "";
}

std::string demangled(const std::string& symbol) {
  const std::unique_ptr<char, void (*)(void*)> name(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                               : nullptr,
      std::free);
  return name ? name.get() : symbol;
}

/// The loader stops at the first, and each round of compiling may take minutes.
std::string list_undefined(const Imports& imports) {
  std::vector<void*> scopes{RTLD_DEFAULT};
  for (const std::string& library : imports.libraries) {
    scopes.push_back(dlopen(library.c_str(), RTLD_LAZY));
    for (const std::string& folder : imports.folders) {
      scopes.push_back(dlopen(fmt::format("{}/{}", folder, library).c_str(), RTLD_LAZY));
    }
  }
  std::set<std::string> names;
  for (const std::string& symbol : imports.symbols) {
    const auto defines = [&](void* scope) { return dlsym(scope, symbol.c_str()) != nullptr; };
    if (std::ranges::none_of(scopes, defines)) names.insert(demangled(symbol));
  }
  if (names.empty()) return {};
  const auto is_of_cublas = [](const std::string& name) { return name.starts_with("cublas"); };
  return fmt::format(
      "it has undefined symbols:\n  {}\n{}{}", fmt::join(names, "\n  "),
      std::ranges::all_of(names, is_of_cublas) ? ""
                                               : "Add the files that define them with --source. ",
      std::ranges::any_of(names, is_of_cublas) ? "Add --nvcc=-lcublas; cuBLAS runs only on a GPU."
                                               : "");
}

}  // namespace

Library load_library(const std::string& path, const Imports& imports) {
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    const std::string error = dlerror();
    const bool lacks_symbol = error.find("undefined symbol") != std::string::npos;
    const std::string undefined = lacks_symbol ? list_undefined(imports) : "";
    throw BadLibrary(fmt::format("cannot load the kernel: {}{}",
                                 undefined.empty() ? error : undefined, advice_on(error)));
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
    throw BadLibrary(
        fmt::format("{} is not linked with the shared runtime of CUDA 12 or 13: build it with nvcc "
                    "-cudart shared",
                    path));
  }
  // The stand-in for PyTorch's headers defines this, to do what importing an extension would.
  void (*import_modules)() = nullptr;
  find(import_modules, "attncheck_import_modules", false);
  try {
    if (import_modules != nullptr) import_modules();
  } catch (const std::exception& error) {
    throw BadLibrary(fmt::format("the body of its PYBIND11_MODULE threw: {}", error.what()));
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
