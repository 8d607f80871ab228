// Preloading this library makes a program choose its vector code as on a CPU with only AVX2.

#include <hwy/targets.h>

namespace {

// A better target has a lower bit.
__attribute__((constructor)) void disable_wider_targets() {
  hwy::DisableTargets(HWY_AVX2 - 1);
}

}  // namespace
