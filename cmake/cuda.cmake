# Sets ATTNCHECK_HAVE_CUDA. Without it everything but `attncheck run` is still built.
set(ATTNCHECK_HAVE_CUDA OFF)
if(ATTNCHECK_CUDA AND NOT ATTNCHECK_NVCC)
  execute_process(COMMAND /bin/sh ${CMAKE_CURRENT_LIST_DIR}/find_nvcc.sh
                  OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(ATTNCHECK_NVCC "${found}" CACHE FILEPATH "The nvcc that builds the kernels" FORCE)
endif()
if(ATTNCHECK_CUDA AND ATTNCHECK_NVCC)
  set(ATTNCHECK_HAVE_CUDA ON)
endif()
if(NOT ATTNCHECK_HAVE_CUDA)
  message(STATUS "No nvcc of CUDA 13: building without the kernels and the emulator's runtime")
  return()
endif()

# Machine code for sm_80, which also runs on sm_86 and sm_89, and PTX for later GPUs and the emulator.
set(CMAKE_CUDA_ARCHITECTURES 80 CACHE STRING "GPUs to build the kernels for")
set(CMAKE_CUDA_COMPILER ${ATTNCHECK_NVCC})
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)

# A shared library that implements include/attncheck.h.
function(add_subject name)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "" CUDA_VISIBILITY_PRESET hidden)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${name} PRIVATE -lineinfo)
endfunction()
