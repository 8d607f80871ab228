// What a host program can ask of the stand-in runtime, beyond CUDA's own calls. It finds these
// functions with dlsym, and their presence is how it tells the stand-in from the real runtime.
#pragma once

#include <cstdint>

namespace ptxemu {

struct Settings {
  std::uint64_t schedule_seed = 0;
  bool fuse = true;    // whether mul and add are fused where PTX allows it
  double seconds = 0;  // from now, after which kernels are stopped; 0 for never
};

enum class Outcome : std::uint8_t { fine, fault, timeout, unmodelled };

}  // namespace ptxemu

extern "C" {

/// Applies to later launches, and forgets earlier trouble.
void ptxemu_begin(const ptxemu::Settings* settings);

/// The trouble since ptxemu_begin, if any. The message lasts until the next call.
ptxemu::Outcome ptxemu_outcome(const char** message);

/// What each runtime call that is not modelled does. Returns cudaErrorNotSupported.
int ptxemu_unmodelled_call(const char* name);
}
