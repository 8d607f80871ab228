# Finds nvcc, and sets ATTNCHECK_CUDA_INCLUDE and ATTNCHECK_CUDART from its toolkit. With
# -DATTNCHECK_CUDA=OFF, everything is built but what runs a CUDA library.
set(ATTNCHECK_HAVE_CUDA ${ATTNCHECK_CUDA})
if(NOT ATTNCHECK_CUDA)
  return()
endif()

if(NOT EXISTS "${ATTNCHECK_NVCC}")
  # NVIDIA's wheels, where `make` or pip has put them.
  set(wheels ${ATTNCHECK_CUDA_WHEELS} ${CMAKE_PREFIX_PATH})
  list(TRANSFORM wheels APPEND /nvidia/cu13/bin/nvcc)
  execute_process(COMMAND /bin/sh ${CMAKE_CURRENT_LIST_DIR}/find_nvcc.sh ${wheels}
                  OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT found)
    message(FATAL_ERROR "There is no nvcc of CUDA 12 or 13. `make build` installs one.")
  endif()
  set(ATTNCHECK_NVCC "${found}" CACHE FILEPATH "The nvcc that builds the kernels" FORCE)
endif()

# The toolkit, conda and the wheels each lay their files out differently, so nvcc is asked.
execute_process(COMMAND ${ATTNCHECK_NVCC} --dryrun -E -x cu /dev/null ERROR_VARIABLE steps)
string(REGEX MATCH "INCLUDES=\"-I([^\"]+)\"" unused "${steps}")
find_path(ATTNCHECK_CUDA_INCLUDE cuda_runtime_api.h HINTS ${CMAKE_MATCH_1} NO_CACHE REQUIRED)
find_library(ATTNCHECK_CUDART NAMES libcudart.so.13 libcudart.so.12 NAMES_PER_DIR
             HINTS ${ATTNCHECK_CUDA_INCLUDE}/../lib ${ATTNCHECK_CUDA_INCLUDE}/../lib64
             NO_CACHE REQUIRED)
cmake_path(GET ATTNCHECK_CUDART PARENT_PATH ATTNCHECK_CUDA_LIBRARIES)
string(REGEX MATCH "[0-9]+$" ATTNCHECK_CUDA_MAJOR ${ATTNCHECK_CUDART})

# Machine code for sm_80, which also runs on sm_86 and sm_89, and PTX for later GPUs and the emulator.
set(CMAKE_CUDA_ARCHITECTURES 80 CACHE STRING "GPUs to build the kernels for")
set(CMAKE_CUDA_COMPILER ${ATTNCHECK_NVCC})
set(CMAKE_CUDA_STANDARD 17)
# The wheels have no libcudart.so, and their nvcc does not know where their libraries are.
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
set(ENV{LIBRARY_PATH} "$ENV{LIBRARY_PATH}:${ATTNCHECK_CUDA_LIBRARIES}")
# Without a runtime, CMake 3.22 cannot link the program with which it tests the compiler.
set(CMAKE_CUDA_STANDARD_LIBRARIES ${ATTNCHECK_CUDART})
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CMAKE_CUDA_STANDARD_LIBRARIES)
enable_language(CUDA)
set(CMAKE_CUDA_STANDARD_LIBRARIES "")

# A shared library that implements include/attncheck.h.
function(add_subject name)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "" CUDA_VISIBILITY_PRESET hidden)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${name} PRIVATE -lineinfo)
  target_link_libraries(${name} PRIVATE ${ATTNCHECK_CUDART})
endfunction()

# CMake 3.22 has no name for sm_90a.
function(build_for_hopper target)
  set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES OFF)
  target_compile_options(${target} PRIVATE -gencode=arch=compute_90a,code=sm_90a
                                           -gencode=arch=compute_90a,code=compute_90a)
endfunction()
