add_library(attncheck_judge STATIC
  blamed_key.cpp explanation.cpp fault_matcher.cpp heat.cpp judge.cpp model_errors.cpp profiles.cpp
  residual.cpp sampling.cpp statistics.cpp)
target_link_libraries(attncheck_judge PUBLIC attncheck_model attncheck_results)
