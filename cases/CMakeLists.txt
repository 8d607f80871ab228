add_library(attncheck_cases STATIC
  capabilities.cpp case.cpp description.cpp families.cpp pairwise.cpp patterns.cpp suites.cpp
  worked.cpp files/arrays.cpp files/numpy.cpp files/problem_file.cpp files/safetensors.cpp)
target_link_libraries(attncheck_cases PUBLIC attncheck_oracle
                                      PRIVATE nlohmann_json::nlohmann_json PkgConfig::zip)
