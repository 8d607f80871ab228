add_library(attncheck_protocol STATIC subjects/protocol.cpp)
target_link_libraries(attncheck_protocol PUBLIC attncheck_options)

add_library(attncheck_gate STATIC
  runner.cpp worked_examples.cpp judge/judge.cpp
  subjects/call_memory.cpp subjects/cuda_subject.cpp subjects/declaration.cpp
  subjects/placed_tensor.cpp subjects/process.cpp)
target_link_libraries(attncheck_gate
  PUBLIC attncheck_cases attncheck_gradcheck attncheck_protocol attncheck_results
  PRIVATE OpenMP::OpenMP_CXX)

# Without attncheck_options, and so without -march.
add_library(attncheck_processor_check OBJECT cli/processor_check.cpp)

add_executable(attncheck
  cli/check.cpp cli/examples.cpp cli/gradcheck.cpp cli/list.cpp cli/main.cpp cli/reference.cpp
  cli/reporting.cpp cli/run.cpp)
target_compile_definitions(attncheck PRIVATE ATTNCHECK_VERSION="${PROJECT_VERSION}")
target_link_libraries(attncheck PRIVATE attncheck_gate attncheck_processor_check CLI11::CLI11)

if(NOT ATTNCHECK_HAVE_CUDA)
  return()
endif()

add_executable(attncheck-worker
  subjects/worker/cuda_runtime.cpp subjects/worker/launch_log.cpp subjects/worker/library.cpp
  subjects/worker/main.cpp subjects/worker/pass.cpp)
target_compile_definitions(attncheck-worker PRIVATE ATTNCHECK_REAL_RUNTIME="${CUDA_cudart_LIBRARY}")
target_include_directories(attncheck-worker SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(attncheck-worker PRIVATE attncheck_protocol attncheck_emulator ${CMAKE_DL_LIBS})
# A subject binds to the worker's launch calls before the runtime's.
target_link_options(attncheck-worker PRIVATE
  LINKER:--export-dynamic-symbol=__cuda* LINKER:--export-dynamic-symbol=cudaLaunch*)
add_dependencies(attncheck attncheck-worker attncheck-fa2 attncheck_standin)
