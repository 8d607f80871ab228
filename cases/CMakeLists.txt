add_library(attncheck_cases STATIC
  capabilities.cpp case.cpp conventions.cpp description.cpp families.cpp fitting.cpp limits.cpp
  pairwise.cpp patterns.cpp shrink.cpp suites.cpp traits.cpp worked.cpp
  files/arrays.cpp files/names.cpp files/numpy.cpp files/problem_file.cpp files/safetensors.cpp
  files/lookalikes.cpp files/other_meanings.cpp files/stored_type.cpp files/tensor_file.cpp
  files/writers.cpp)
target_link_libraries(attncheck_cases PUBLIC attncheck_oracle
                                      PRIVATE nlohmann_json::nlohmann_json PkgConfig::zip)
