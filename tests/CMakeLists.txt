find_package(doctest REQUIRED)

add_executable(attncheck-tests
  main.cpp
  oracle/bounds_test.cpp oracle/fast_test.cpp oracle/format_test.cpp oracle/identities_test.cpp
  oracle/rounded_kernel.cpp oracle/problem_test.cpp oracle/sample_test.cpp
  oracle/options_test.cpp oracle/exponential_test.cpp
  gradcheck/gradcheck_test.cpp
  cases/case_test.cpp cases/limits_test.cpp cases/shrink_test.cpp cases/stored_call_test.cpp
  cases/paths_test.cpp cases/suites_test.cpp
  results/baseline_test.cpp results/bench_test.cpp results/report_test.cpp
  results/wrong_elements_test.cpp
  released/case_ids_test.cpp
  fuzz/property_test.cpp fuzz/report_target.cpp fuzz/targets.cpp
  gate/audit_test.cpp gate/coverage_test.cpp gate/dropout_test.cpp gate/judge_test.cpp
  gate/model_test.cpp gate/placed_tensor_test.cpp gate/public_faults_test.cpp gate/saved_case_test.cpp
  gpu/emulator/approximate_test.cpp gpu/emulator/atomic_test.cpp gpu/emulator/comparison_test.cpp
  gpu/emulator/conversion_test.cpp gpu/emulator/counters_test.cpp gpu/emulator/decode_test.cpp
  gpu/emulator/exchange_test.cpp gpu/emulator/floating_test.cpp gpu/emulator/half_test.cpp
  gpu/emulator/harness.cpp gpu/emulator/integer_test.cpp gpu/emulator/logic_test.cpp
  gpu/emulator/matrix_test.cpp gpu/emulator/memory_test.cpp gpu/emulator/move_test.cpp
  gpu/emulator/races_test.cpp gpu/emulator/sanitizer_test.cpp gpu/emulator/scheduler_test.cpp
  gpu/emulator/packed_integer_test.cpp gpu/emulator/parallel_test.cpp
  gpu/emulator/bulk_copy_test.cpp gpu/emulator/cluster_test.cpp gpu/emulator/mbarrier_test.cpp
  gpu/emulator/wgmma_test.cpp
  gpu/emulator/eight_bit_test.cpp gpu/emulator/fusion_test.cpp gpu/emulator/tensor_core_test.cpp)
# The tests compile twice as fast like this, and spend their time in the libraries.
target_compile_options(attncheck-tests PRIVATE -O1)
precompile_headers(attncheck-tests)
target_compile_definitions(attncheck-tests PRIVATE
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS DOCTEST_CONFIG_USE_STD_HEADERS)
set_source_files_properties(released/case_ids_test.cpp PROPERTIES
  COMPILE_DEFINITIONS ATTNCHECK_TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(attncheck-tests PRIVATE
  attncheck_tools attncheck_emulator doctest::doctest OpenMP::OpenMP_CXX PkgConfig::hwy)

# Only `make fuzz` links it, but every build checks it.
add_library(attncheck_fuzzer OBJECT fuzz/fuzzer.cpp)
target_link_libraries(attncheck_fuzzer PUBLIC attncheck_options)
add_executable(attncheck-fuzz EXCLUDE_FROM_ALL fuzz/report_target.cpp fuzz/targets.cpp)
target_link_libraries(attncheck-fuzz PRIVATE
  attncheck_fuzzer attncheck_cases attncheck_emulator attncheck_results)
target_link_options(attncheck-fuzz PRIVATE -fsanitize=fuzzer)

if(NOT ATTNCHECK_HAVE_CUDA)
  return()
endif()

add_subject(test-subject gate/plain_subject.cu)
add_subject(test-serving gate/serving_subject.cu)
add_subject(test-hazards gate/hazard_subject.cu)
add_subject(test-released released/subject.cu)

add_library(test-mock-gpu SHARED gate/mock_gpu.cpp ../gpu/emulator/runtime/version.cpp)
target_compile_definitions(test-mock-gpu PRIVATE PTXEMU_CUDA_VERSION=${ATTNCHECK_CUDA_MAJOR}000)
set_target_properties(test-mock-gpu PROPERTIES
  OUTPUT_NAME cudart SOVERSION ${ATTNCHECK_CUDA_MAJOR}
  LINK_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/mock.map
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mock-gpu)
file(CONFIGURE OUTPUT mock.map CONTENT
     "libcudart.so.${ATTNCHECK_CUDA_MAJOR} { global: cuda*; __cuda*; cuTensorMap*; local: *; };")
target_link_libraries(test-mock-gpu PRIVATE attncheck_runtime)
target_link_options(test-mock-gpu PRIVATE LINKER:-Bsymbolic
  LINKER:--defsym=cudaEventElapsedTime=mock_elapsed_time
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/mock.map)

# With no run-time path, since the tests say where the stand-ins are.
function(link_emulator target)
  target_link_libraries(${target} PRIVATE ptxemu)
  set_target_properties(${target} PROPERTIES SKIP_BUILD_RPATH ON)
endfunction()

link_libraries(${ATTNCHECK_CUDART})
add_executable(test-wmma gpu/emulator/wmma_witness.cu)
add_executable(test-runtime-calls gpu/emulator/runtime_calls.cu)
link_emulator(test-runtime-calls)  # for the driver's calls
add_executable(test-torch-stand-in gate/torch_stand_in.cu)
target_include_directories(test-torch-stand-in PRIVATE ../include ../include/stand_ins)

# The tests compile these as a user would, or not at all. This is for warnings and clang-tidy.
add_library(examples OBJECT
  ../examples/cuda/beginner.cu ../examples/cuda/tutorial.cu ../examples/cuda/wmma.cu
  ../examples/cuda/wmma_glue.cu ../examples/flash_attn/launcher.cu gpu/emulator/atomic_subjects.cu)
target_include_directories(examples PRIVATE ../include ../include/stand_ins)

set(ATTNCHECK_CUTE "" CACHE PATH "The include folder of NVIDIA's CUTLASS, for the layout witness")
if(ATTNCHECK_CUTE)
  add_executable(test-witness gpu/emulator/witness.cu)
  add_executable(test-hopper-witness gpu/emulator/hopper_witness.cu)
  build_for_hopper(test-hopper-witness)
  link_emulator(test-hopper-witness)  # to choose the architecture
  foreach(witness test-witness test-hopper-witness)
    target_include_directories(${witness} SYSTEM PRIVATE ${ATTNCHECK_CUTE})
    target_compile_options(${witness} PRIVATE --expt-relaxed-constexpr)
  endforeach()
endif()
