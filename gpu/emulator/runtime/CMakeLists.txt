include(stubs.cmake)
find_file(driver_header cuda.h PATHS ${ATTNCHECK_CUDA_INCLUDE} NO_DEFAULT_PATH NO_CACHE REQUIRED)
write_runtime_stubs(${ATTNCHECK_CUDART} ${driver_header} ${CMAKE_CURRENT_BINARY_DIR}/stubs.cpp)

add_library(attncheck_runtime OBJECT ${CMAKE_CURRENT_BINARY_DIR}/stubs.cpp
  cubin.cpp device_api.cpp driver_api.cpp fatbin.cpp kernel_api.cpp library_api.cpp memory_api.cpp
  properties.cpp runtime.cpp tensor_map_api.cpp)
target_compile_options(attncheck_runtime PRIVATE -O1)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/stubs.cpp PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
target_include_directories(attncheck_runtime SYSTEM PUBLIC ${ATTNCHECK_CUDA_INCLUDE})
target_link_libraries(attncheck_runtime PUBLIC attncheck_emulator PkgConfig::zstd PkgConfig::lz4)

# The stand-ins have the real libraries' names, so they live in a folder of their own.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulator)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH $ORIGIN)

# Its symbols have no version, so they serve either runtime, and come before cuBLAS's and cuDNN's.
add_library(ptxemu SHARED)
target_link_libraries(ptxemu PRIVATE attncheck_runtime)
target_link_options(ptxemu PRIVATE LINKER:-Bsymbolic LINKER:--no-undefined
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

add_custom_target(attncheck_standin)
function(add_stand_in name major version)
  add_library(${name}${major} SHARED version.cpp)
  set_target_properties(${name}${major} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${major})
  target_compile_definitions(${name}${major} PRIVATE PTXEMU_CUDA_VERSION=${version})
  file(CONFIGURE OUTPUT ${name}${major}.map CONTENT "lib${name}.so.${major} { global: cuda*; };")
  target_link_options(${name}${major} PRIVATE LINKER:--no-as-needed LINKER:-Bsymbolic
    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${name}${major}.map)
  target_link_libraries(${name}${major} PRIVATE ptxemu)
  add_dependencies(attncheck_standin ${name}${major})
endfunction()
add_stand_in(cudart 12 12080)
add_stand_in(cudart 13 13000)
add_stand_in(cuda 1 13000)
