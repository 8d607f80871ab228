add_library(attncheck_support STATIC
  atomic_write.cpp channel.cpp digest.cpp files.cpp parallel.cpp process.cpp progress.cpp text.cpp
  wording.cpp)
target_link_libraries(attncheck_support PUBLIC attncheck_options PRIVATE OpenMP::OpenMP_CXX)
