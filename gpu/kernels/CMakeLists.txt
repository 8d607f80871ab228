add_subject(attncheck-fa2 fa2.cu)
# Otherwise an H100's driver compiles the PTX at the first launch, inside its time limit.
if(CMAKE_CUDA_ARCHITECTURES STREQUAL "80")
  target_compile_options(attncheck-fa2 PRIVATE -gencode=arch=compute_80,code=sm_90)
endif()

add_subject(attncheck-fa3 hopper/fa3.cu)
build_for_hopper(attncheck-fa3)

# A spill is a defect of the tiling, so it stops a strict build.
foreach(kernel attncheck-fa2 attncheck-fa3)
  target_compile_options(${kernel} PRIVATE
    -Xptxas=--warn-on-spills,--warn-on-local-memory-usage
    $<$<BOOL:${ATTNCHECK_WERROR}>:-Werror=all-warnings>)
endforeach()
