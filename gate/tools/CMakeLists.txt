add_library(attncheck_tools STATIC
  bench.cpp plan.cpp worked_examples.cpp
  audit/audit.cpp audit/correct.cpp audit/faulty.cpp audit/host.cpp audit/paths.cpp
  audit/peer_inputs.cpp audit/rules.cpp audit/tightness.cpp audit/topics.cpp)
optimise_lightly(bench.cpp plan.cpp worked_examples.cpp)
target_link_libraries(attncheck_tools PUBLIC attncheck_gradcheck attncheck_run)
