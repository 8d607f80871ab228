add_executable(attncheck-worker
  copies.cpp cuda_runtime.cpp device_memory.cpp launch_log.cpp library.cpp main.cpp pass.cpp
  timing.cpp)
target_compile_definitions(attncheck-worker PRIVATE ATTNCHECK_REAL_RUNTIME="${CUDA_cudart_LIBRARY}")
target_include_directories(attncheck-worker SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(attncheck-worker PRIVATE attncheck_subjects ${CMAKE_DL_LIBS})
# A subject binds to the worker's launch calls before the runtime's.
target_link_options(attncheck-worker PRIVATE
  LINKER:--export-dynamic-symbol=__cuda* LINKER:--export-dynamic-symbol=cudaLaunch*
  LINKER:--export-dynamic-symbol=cudaLibraryGetKernel)
