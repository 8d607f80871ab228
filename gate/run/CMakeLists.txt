add_library(attncheck_run STATIC
  claims.cpp diagnose.cpp dropout.cpp judged_case.cpp probes.cpp readings.cpp run.cpp runner.cpp
  saved.cpp saved_case.cpp saved_failure.cpp)
target_link_libraries(attncheck_run PUBLIC attncheck_judge attncheck_subjects
                                    PRIVATE OpenMP::OpenMP_CXX)
