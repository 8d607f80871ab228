add_library(attncheck_subjects STATIC
  appending.cpp model_subject.cpp observations.cpp cuda/c_interface.cpp cuda/call_memory.cpp
  cuda/compile.cpp cuda/compiler_errors.cpp cuda/cuda_subject.cpp cuda/placed_tensor.cpp cuda/protocol.cpp
  python/first_calls.cpp python/function_info.cpp python/function_message.cpp
  python/function_subject.cpp python/function_worker.cpp)
optimise_lightly(cuda/compile.cpp cuda/compiler_errors.cpp cuda/protocol.cpp python/first_calls.cpp python/function_info.cpp
                 python/function_message.cpp python/function_worker.cpp)
set_source_files_properties(python/function_worker.cpp PROPERTIES
                            COMPILE_DEFINITIONS ATTNCHECK_BUILT_PYTHON="${Python_EXECUTABLE}")
target_link_libraries(attncheck_subjects PUBLIC attncheck_model attncheck_emulator attncheck_results)

set(find_nvcc ${PROJECT_SOURCE_DIR}/cmake/find_nvcc.sh)
file(READ ${find_nvcc} script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${find_nvcc})
file(CONFIGURE OUTPUT find_nvcc.hpp @ONLY CONTENT
     "inline constexpr const char* kFindNvccScript = R\"sh(@script@)sh\";
      inline constexpr const char* kNvccOfBuild = \"@ATTNCHECK_NVCC@\";\n")
target_include_directories(attncheck_subjects SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

if(ATTNCHECK_HAVE_CUDA)
  add_subdirectory(cuda/worker)
endif()
