add_library(attncheck_oracle STATIC
  backward_bounds.cpp block.cpp bounds.cpp call_tensors.cpp delta.cpp exact.cpp exponential.cpp
  fast.cpp format.cpp forward_bounds.cpp key_gradient.cpp options.cpp problem.cpp products.cpp
  rounding.cpp sample.cpp score_gradient.cpp validate.cpp value_range.cpp variance.cpp
  visibility.cpp)
# Threads take whole blocks, so Eigen must not start its own. Highway's AVX2 target also asks for AES
# and CLMUL, which x86-64-v3 lacks.
target_compile_definitions(attncheck_oracle PRIVATE
  EIGEN_DONT_PARALLELIZE EIGEN_USE_BLAS HWY_DISABLE_PCLMUL_AES)
target_link_libraries(attncheck_oracle PUBLIC attncheck_support Boost::headers
                                       PRIVATE Eigen3::Eigen PkgConfig::hwy attncheck_openblas)
