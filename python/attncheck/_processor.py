"""On an older processor, the extension would end the interpreter with an illegal instruction."""

from pathlib import Path

try:
    with Path("/proc/cpuinfo").open(encoding="utf-8") as info:
        FLAGS = next((line.split() for line in info if line.startswith("flags")), None)
except OSError:
    FLAGS = None
if FLAGS is not None and not {"avx2", "fma", "f16c", "bmi2"} <= set(FLAGS):
    raise ImportError("attncheck needs an x86-64-v3 processor: one with AVX2, FMA and F16C")
