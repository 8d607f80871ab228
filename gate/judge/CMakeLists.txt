add_library(attncheck_judge STATIC
  blamed_key.cpp degenerate.cpp explanation.cpp fault_matcher.cpp heat.cpp judge.cpp keep_mask.cpp
  masked_rows.cpp model_errors.cpp profiles.cpp residual.cpp roundings.cpp row_scan.cpp sampling.cpp
  solution.cpp stalled_sum.cpp statistics.cpp)
target_link_libraries(attncheck_judge PUBLIC attncheck_model attncheck_results)
