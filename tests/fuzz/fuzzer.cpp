// The entry points for libFuzzer. `make fuzz` builds and runs it.

#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "tests/fuzz/targets.hpp"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* corpus = std::getenv("ATTNCHECK_CORPUS");
  if (corpus == nullptr) return 0;
  for (int n = 0; const std::string& seed : attncheck::fuzz::seeds()) {
    std::ofstream(std::string(corpus) + "/seed-" + std::to_string(n++), std::ios::binary) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  attncheck::fuzz::feed({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
