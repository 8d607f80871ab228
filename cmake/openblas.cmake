# The target attncheck_openblas, on which Eigen runs the oracle's matrix products.
#
# It is the pthread build, since Debian's serial one is not safe to call from several threads. It is
# linked statically and hidden, so that a Python process may have another BLAS beside it.
add_library(attncheck_openblas INTERFACE)
target_link_libraries(attncheck_openblas INTERFACE ${ATTNCHECK_OPENBLAS})
target_link_options(attncheck_openblas INTERFACE LINKER:--exclude-libs,libopenblas.a)

# attncheck needs AVX2, so OpenBLAS's kernels for older processors are replaced by Haswell's. That
# leaves out most of its size. It also keeps a processor that is newer than the library from getting
# Prescott's kernels, which take three times as long.
foreach(core PRESCOTT CORE2 PENRYN DUNNINGTON NEHALEM ATOM NANO SANDYBRIDGE OPTERON OPTERON_SSE3
             BARCELONA BOBCAT BULLDOZER PILEDRIVER STEAMROLLER EXCAVATOR)
  target_link_options(attncheck_openblas INTERFACE LINKER:--defsym=gotoblas_${core}=gotoblas_HASWELL)
endforeach()
