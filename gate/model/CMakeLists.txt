add_library(attncheck_model STATIC
  arithmetic.cpp backward.cpp faults.cpp feature_faults.cpp forward.cpp head.cpp method.cpp
  misread_cache.cpp misreading.cpp model.cpp model_pass.cpp)
target_compile_definitions(attncheck_model PRIVATE EIGEN_DONT_PARALLELIZE)
target_link_libraries(attncheck_model PUBLIC attncheck_cases PRIVATE Eigen3::Eigen)
always_optimise(arithmetic.cpp)
