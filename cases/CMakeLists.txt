add_library(attncheck_cases STATIC
  cache_layout.cpp capabilities.cpp case.cpp case_finder.cpp case_id.cpp conditions.cpp
  conventions.cpp description.cpp exact_weights.cpp factors.cpp families.cpp feature_families.cpp
  fitting.cpp fitting_lengths.cpp inputs.cpp limits.cpp masks.cpp pairwise.cpp patterns.cpp
  sequences.cpp shrink.cpp stored_call.cpp suites.cpp traits.cpp trigger.cpp tuning.cpp worked.cpp
  files/arrays.cpp files/head_tensors.cpp files/input_rows.cpp files/key_places.cpp
  files/lookalikes.cpp files/merge_file.cpp files/names.cpp files/numpy.cpp
  files/operand_arrays.cpp files/other_meanings.cpp files/problem_file.cpp files/reading_notes.cpp
  files/safetensors.cpp files/saved_cache.cpp files/score_tensors.cpp files/slices.cpp
  files/stored_type.cpp files/tensor_file.cpp files/writers.cpp)
target_link_libraries(attncheck_cases PUBLIC attncheck_oracle
                                      PRIVATE nlohmann_json::nlohmann_json PkgConfig::zip)
optimise_lightly(capabilities.cpp case_id.cpp description.cpp families.cpp feature_families.cpp
                 files/names.cpp files/reading_notes.cpp files/safetensors.cpp suites.cpp traits.cpp
                 worked.cpp)
