add_executable(attncheck-worker
  copies.cpp cuda_runtime.cpp device_memory.cpp imports.cpp last_words.cpp launch_log.cpp
  library.cpp main.cpp pass.cpp timing.cpp)
set_source_files_properties(cuda_runtime.cpp PROPERTIES
                            COMPILE_DEFINITIONS ATTNCHECK_CUDA_LIBRARIES="${ATTNCHECK_CUDA_LIBRARIES}")
target_compile_options(attncheck-worker PRIVATE -O1)
target_include_directories(attncheck-worker SYSTEM PRIVATE ${ATTNCHECK_CUDA_INCLUDE})
target_link_libraries(attncheck-worker PRIVATE attncheck_subjects ${CMAKE_DL_LIBS})
# A subject binds to the calls that the worker watches before the runtime's.
target_link_options(attncheck-worker PRIVATE
  LINKER:--export-dynamic-symbol=__cuda* LINKER:--export-dynamic-symbol=cuda*)
