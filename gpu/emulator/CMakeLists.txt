add_library(attncheck_emulator STATIC
  device.cpp launch.cpp memory.cpp module.cpp names.cpp paths.cpp scheduler.cpp tensor_core.cpp
  warp.cpp
  ptx/lexer.cpp ptx/parser.cpp
  decode/data_flow.cpp decode/decoding.cpp decode/fusion.cpp decode/guesses.cpp
  decode/in_place.cpp decode/kernel.cpp decode/slots.cpp decode/symbols.cpp decode/unset.cpp
  instructions/async_copy.cpp instructions/atomic.cpp instructions/byte_matrix.cpp
  instructions/comparison.cpp
  instructions/control.cpp instructions/conversion.cpp instructions/exchange.cpp
  instructions/families.cpp instructions/floating.cpp instructions/half_arithmetic.cpp
  instructions/integer.cpp instructions/logic.cpp instructions/matrix.cpp instructions/memory.cpp
  instructions/move.cpp instructions/wmma.cpp
  sanitizer/code_coverage.cpp sanitizer/counters.cpp sanitizer/flow.cpp sanitizer/observations.cpp
  sanitizer/order.cpp sanitizer/races.cpp sanitizer/registers.cpp sanitizer/sanitizer.cpp
  sanitizer/site.cpp)
optimise_lightly(sanitizer/observations.cpp sanitizer/site.cpp)
# Highway's AVX2 target also asks for AES and CLMUL, which x86-64-v3 lacks and nothing here uses.
target_compile_definitions(attncheck_emulator PRIVATE HWY_DISABLE_PCLMUL_AES)
target_link_libraries(attncheck_emulator PUBLIC attncheck_options
                                         PRIVATE PkgConfig::hwy nlohmann_json::nlohmann_json)

if(NOT ATTNCHECK_HAVE_CUDA)
  return()
endif()

# The stand-in has the real runtime's name, so it lives in a folder of its own.
include(runtime/stubs.cmake)
set(stubs ${CMAKE_CURRENT_BINARY_DIR}/stubs.cpp)
set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
write_runtime_stubs(${CUDA_cudart_LIBRARY} ${stubs} ${exports})

add_library(attncheck_runtime OBJECT ${stubs}
  runtime/cubin.cpp runtime/device_api.cpp runtime/fatbin.cpp runtime/kernel_api.cpp
  runtime/library_api.cpp runtime/memory_api.cpp runtime/runtime.cpp)
target_include_directories(attncheck_runtime SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(attncheck_runtime PUBLIC attncheck_emulator PkgConfig::zstd)

add_library(attncheck_standin SHARED)
set_target_properties(attncheck_standin PROPERTIES
  OUTPUT_NAME cudart SOVERSION ${CUDAToolkit_VERSION_MAJOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulator)
target_link_libraries(attncheck_standin PRIVATE attncheck_runtime)
target_link_options(attncheck_standin PRIVATE
  LINKER:--version-script=${exports} LINKER:-Bsymbolic LINKER:--no-undefined)
