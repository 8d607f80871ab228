cmake_minimum_required(VERSION 3.22)
find_program(any_compiler NAMES $ENV{CXX} c++ g++ clang++ NO_CACHE)
if(NOT any_compiler AND NOT CMAKE_CXX_COMPILER)
  message(FATAL_ERROR "attncheck needs a C++20 compiler. On Debian: sudo apt-get install g++")
endif()
project(attncheck VERSION 0.1.0 LANGUAGES CXX)
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "attncheck needs Linux on x86-64 with AVX2, and this is ${CMAKE_SYSTEM_NAME} "
                      "on ${CMAKE_SYSTEM_PROCESSOR}. Arm is not supported.")
endif()

option(ATTNCHECK_CUDA "Build the CUDA kernels and the emulator's runtime" ON)
option(ATTNCHECK_PYTHON "Build the Python package" OFF)
option(ATTNCHECK_TESTS "Build the tests" OFF)
option(ATTNCHECK_WERROR "Treat warnings as errors" OFF)
set(ATTNCHECK_MARCH x86-64-v3 CACHE STRING "Processor to build for: x86-64-v3 or later")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(cmake/libraries.cmake)
include(cmake/openblas.cmake)
include(cmake/cuda.cmake)

# What every folder's target is compiled with. Contraction is off because the oracle's recorded
# digits and the emulator's roundings must not depend on the compiler.
add_library(attncheck_options INTERFACE)
target_include_directories(attncheck_options INTERFACE ${PROJECT_SOURCE_DIR}
                                                       ${PROJECT_SOURCE_DIR}/include)
target_compile_options(attncheck_options INTERFACE
  -march=${ATTNCHECK_MARCH} -ffp-contract=off -fno-math-errno -fno-trapping-math
  -fno-semantic-interposition -Wall -Wextra -Wold-style-cast -Wno-missing-field-initializers
  $<$<BOOL:${ATTNCHECK_WERROR}>:-Werror>)
target_link_libraries(attncheck_options INTERFACE fmt::fmt)
include(cmake/build_time.cmake)

# The program looks beside itself for the headers that kernels are compiled with.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} include/*.h)
foreach(header IN LISTS headers)
  configure_file(${header} ${header} COPYONLY)
endforeach()

add_subdirectory(support)
add_subdirectory(oracle)
add_subdirectory(gradcheck)
add_subdirectory(cases)
add_subdirectory(results)
add_subdirectory(gpu/emulator)
if(ATTNCHECK_HAVE_CUDA)
  add_subdirectory(gpu/kernels)
endif()
add_subdirectory(gate)
use_common_headers(
  attncheck attncheck_cases attncheck_emulator attncheck_gradcheck attncheck_judge attncheck_model
  attncheck_oracle attncheck_results attncheck_run attncheck_subjects attncheck_tools)
if(ATTNCHECK_HAVE_CUDA)
  use_common_headers(attncheck-worker attncheck_runtime)
endif()
if(ATTNCHECK_PYTHON)
  add_subdirectory(python)
endif()
if(ATTNCHECK_TESTS)
  add_subdirectory(benchmarks)
  add_subdirectory(tests)
endif()
