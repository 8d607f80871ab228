add_library(attncheck_run STATIC diagnose.cpp probes.cpp runner.cpp saved.cpp test_case.cpp)
target_link_libraries(attncheck_run PUBLIC attncheck_judge attncheck_subjects
                                    PRIVATE OpenMP::OpenMP_CXX)
