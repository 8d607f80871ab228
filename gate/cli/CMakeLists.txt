# Without attncheck_options, and so without -march.
add_library(attncheck_processor_check OBJECT processor_check.cpp)

add_executable(attncheck
  audit.cpp bench.cpp check.cpp checkpoint.cpp command_line.cpp examples.cpp gradcheck.cpp list.cpp
  main.cpp plan.cpp reference.cpp report.cpp reporting.cpp run.cpp)
target_compile_definitions(attncheck PRIVATE ATTNCHECK_VERSION="${PROJECT_VERSION}")
target_compile_options(attncheck PRIVATE -O1)
target_link_libraries(attncheck PRIVATE attncheck_tools attncheck_processor_check CLI11::CLI11)
if(ATTNCHECK_HAVE_CUDA)
  add_dependencies(attncheck attncheck-worker attncheck-fa2 attncheck-fa3 attncheck_standin)
endif()
