# A third of the time to compile a file goes into the same standard headers, and much of the rest
# into optimising code that no run spends its time in.
if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  set(CMAKE_PCH_WARN_INVALID OFF)  # GCC 13 passes over them in a file with another -O, and warns
endif()

function(precompile_headers target)
  set(headers <algorithm> <array> <cmath> <filesystem> <functional> <map> <memory> <numeric>
              <optional> <set> <span> <string> <variant> <vector> <fmt/ranges.h>)
  target_precompile_headers(${target} PRIVATE ${headers})
  # The compiler never writes the same file twice, so ccache is given this to go by instead.
  file(CONFIGURE OUTPUT CMakeFiles/${target}.dir/cmake_pch.hxx.gch.sum
       CONTENT "@headers@ @fmt_VERSION@" @ONLY)
endfunction()

file(CONFIGURE OUTPUT common_headers.cpp CONTENT "")
add_library(attncheck_common_headers OBJECT ${PROJECT_BINARY_DIR}/common_headers.cpp)
target_link_libraries(attncheck_common_headers PRIVATE attncheck_options)
precompile_headers(attncheck_common_headers)

function(use_common_headers)
  foreach(target IN LISTS ARGN)
    target_precompile_headers(${target} REUSE_FROM attncheck_common_headers)
    # A program would get -fPIE, and the headers are compiled for a library.
    target_compile_options(${target} PRIVATE -fPIC)
  endforeach()
endfunction()

# Is given source files of the current folder.
function(optimise_lightly)
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS -O1)
endfunction()

# Highway's intrinsics need their constants folded, even in a build for debugging.
function(always_optimise)
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Debug>:-O2>)
endfunction()
