cmake_minimum_required(VERSION 3.25)
project(attncheck VERSION 0.1.0 LANGUAGES CXX)

option(ATTNCHECK_CUDA "Build the CUDA kernels and the emulator's runtime, if nvcc is found" ON)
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

find_package(Boost REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 3.4 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(hwy REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(zip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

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

add_subdirectory(oracle)
add_subdirectory(gradcheck)
add_subdirectory(cases)
add_subdirectory(results)
add_subdirectory(gpu/emulator)
if(ATTNCHECK_HAVE_CUDA)
  add_subdirectory(gpu/kernels)
endif()
add_subdirectory(gate)
if(ATTNCHECK_TESTS)
  add_subdirectory(tests)
endif()
