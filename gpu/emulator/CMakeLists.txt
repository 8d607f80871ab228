add_library(attncheck_emulator STATIC
  access.cpp block.cpp cluster.cpp device.cpp global_port.cpp launch.cpp memory.cpp module.cpp
  names.cpp paths.cpp residents.cpp scheduler.cpp tensor_core.cpp tensor_core_vectors.cpp turns.cpp
  warp.cpp
  async/bulk_copy.cpp async/mbarrier.cpp async/product.cpp async/tensor_map.cpp async/warpgroup.cpp
  ptx/lexer.cpp ptx/parser.cpp
  decode/data_flow.cpp decode/decoding.cpp decode/fusion.cpp decode/guesses.cpp
  decode/in_place.cpp decode/kernel.cpp decode/product_registers.cpp decode/slots.cpp
  decode/symbols.cpp decode/unset.cpp
  instructions/bulk_copy.cpp instructions/cluster.cpp instructions/mbarrier.cpp
  instructions/tensor_map.cpp instructions/wgmma.cpp
  instructions/async_copy.cpp instructions/atomic.cpp instructions/byte_matrix.cpp
  instructions/carry.cpp instructions/comparison.cpp
  instructions/control.cpp instructions/conversion.cpp instructions/exchange.cpp
  instructions/families.cpp instructions/floating.cpp instructions/half_arithmetic.cpp
  instructions/integer.cpp instructions/logic.cpp instructions/matrix.cpp instructions/memory.cpp
  instructions/move.cpp instructions/packed_integer.cpp instructions/system_calls.cpp
  instructions/wmma.cpp
  sanitizer/async_races.cpp sanitizer/async_watch.cpp
  sanitizer/code_coverage.cpp sanitizer/counters.cpp sanitizer/findings.cpp sanitizer/flow.cpp
  sanitizer/global_watch.cpp sanitizer/observations.cpp
  sanitizer/order.cpp sanitizer/races.cpp sanitizer/registers.cpp sanitizer/sanitizer.cpp
  sanitizer/site.cpp)
optimise_lightly(residents.cpp decode/product_registers.cpp instructions/bulk_copy.cpp
                 instructions/carry.cpp instructions/cluster.cpp instructions/system_calls.cpp
                 instructions/tensor_map.cpp instructions/wgmma.cpp sanitizer/findings.cpp
                 sanitizer/observations.cpp sanitizer/site.cpp)
# Highway's AVX2 target also asks for AES and CLMUL, which x86-64-v3 lacks and nothing here uses.
target_compile_definitions(attncheck_emulator PRIVATE HWY_DISABLE_PCLMUL_AES)
target_link_libraries(attncheck_emulator PUBLIC attncheck_options
                                         PRIVATE PkgConfig::hwy nlohmann_json::nlohmann_json)

if(ATTNCHECK_HAVE_CUDA)
  add_subdirectory(runtime)
endif()
always_optimise(tensor_core_vectors.cpp)
