add_library(attncheck_run STATIC
  causes.cpp claims.cpp diagnose.cpp dropout.cpp earlier_calls.cpp jobs.cpp judged_case.cpp
  neighbours.cpp probes.cpp readings.cpp run.cpp runner.cpp saved.cpp saved_case.cpp
  saved_failure.cpp search.cpp shrinking.cpp)
target_link_libraries(attncheck_run PUBLIC attncheck_judge attncheck_subjects)
