add_library(attncheck_subjects STATIC
  model_subject.cpp
  cuda/c_interface.cpp cuda/call_memory.cpp cuda/compile.cpp cuda/cuda_subject.cpp
  cuda/observations.cpp cuda/placed_tensor.cpp cuda/protocol.cpp)
target_link_libraries(attncheck_subjects PUBLIC attncheck_model attncheck_emulator attncheck_results)

if(ATTNCHECK_HAVE_CUDA)
  add_subdirectory(cuda/worker)
endif()
