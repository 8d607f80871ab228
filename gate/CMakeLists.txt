add_library(attncheck_protocol STATIC subjects/protocol.cpp)
target_link_libraries(attncheck_protocol PUBLIC attncheck_options)

add_library(attncheck_gate STATIC
  bench.cpp diagnose.cpp plan.cpp probes.cpp progress.cpp runner.cpp saved.cpp trial.cpp
  worked_examples.cpp
  audit/audit.cpp audit/correct.cpp audit/faulty.cpp audit/peer_inputs.cpp audit/rules.cpp
  audit/tightness.cpp
  judge/evidence.cpp judge/explanation.cpp judge/heat.cpp judge/judge.cpp judge/likeness.cpp
  judge/place.cpp judge/profiles.cpp judge/sampling.cpp judge/statistics.cpp judge/yardstick.cpp
  model/arithmetic.cpp model/backward.cpp model/faults.cpp model/forward.cpp model/head.cpp
  model/job.cpp model/method.cpp model/model.cpp
  subjects/call_memory.cpp subjects/compile.cpp subjects/cuda_subject.cpp subjects/declaration.cpp
  subjects/digest.cpp subjects/model_subject.cpp subjects/observations.cpp
  subjects/placed_tensor.cpp subjects/process.cpp)
target_compile_definitions(attncheck_gate PRIVATE EIGEN_DONT_PARALLELIZE)
target_link_libraries(attncheck_gate
  PUBLIC attncheck_cases attncheck_gradcheck attncheck_protocol attncheck_results
  PRIVATE attncheck_emulator Eigen3::Eigen OpenMP::OpenMP_CXX)

# Without attncheck_options, and so without -march.
add_library(attncheck_processor_check OBJECT cli/processor_check.cpp)

add_executable(attncheck
  cli/audit.cpp cli/bench.cpp cli/check.cpp cli/checkpoint.cpp cli/command_line.cpp
  cli/examples.cpp cli/gradcheck.cpp cli/list.cpp cli/main.cpp cli/plan.cpp cli/reference.cpp
  cli/report.cpp cli/reporting.cpp cli/run.cpp)
target_compile_definitions(attncheck PRIVATE ATTNCHECK_VERSION="${PROJECT_VERSION}")
target_link_libraries(attncheck PRIVATE attncheck_gate attncheck_processor_check CLI11::CLI11)

if(NOT ATTNCHECK_HAVE_CUDA)
  return()
endif()

add_executable(attncheck-worker
  subjects/worker/copies.cpp subjects/worker/cuda_runtime.cpp subjects/worker/device.cpp
  subjects/worker/launch_log.cpp subjects/worker/library.cpp subjects/worker/main.cpp
  subjects/worker/pass.cpp subjects/worker/timing.cpp)
target_compile_definitions(attncheck-worker PRIVATE ATTNCHECK_REAL_RUNTIME="${CUDA_cudart_LIBRARY}")
target_include_directories(attncheck-worker SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(attncheck-worker PRIVATE attncheck_protocol attncheck_emulator ${CMAKE_DL_LIBS})
# A subject binds to the worker's launch calls before the runtime's.
target_link_options(attncheck-worker PRIVATE
  LINKER:--export-dynamic-symbol=__cuda* LINKER:--export-dynamic-symbol=cudaLaunch*
  LINKER:--export-dynamic-symbol=cudaLibraryGetKernel)
add_dependencies(attncheck attncheck-worker attncheck-fa2 attncheck_standin)
