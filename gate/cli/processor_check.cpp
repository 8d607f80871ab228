// Compiled for the oldest x86-64, and run before any other code, so that an older processor gets a
// message and not an illegal instruction.

#include <unistd.h>

#include <cstdio>

namespace {

[[gnu::constructor(101)]] void check_processor() {
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2")) {
    return;
  }
  (void)std::fputs("attncheck needs an x86-64-v3 processor (AVX2 and FMA), which this is not\n",
                   stderr);
  _exit(3);
}

}  // namespace
