add_executable(attncheck-timer timer.cpp)
target_link_libraries(attncheck-timer PRIVATE attncheck_subjects)

add_library(without-avx512 SHARED without_avx512.cpp)
target_link_libraries(without-avx512 PRIVATE PkgConfig::hwy)
set_target_properties(without-avx512 PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
