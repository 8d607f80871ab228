add_subject(attncheck-fa2 fa2.cu)
# scripts/mutate_ptx.py edits the PTX where it lies in the library.
target_compile_options(attncheck-fa2 PRIVATE --no-compress)
# A spill is a defect of the tiling, so it stops a strict build.
target_compile_options(attncheck-fa2 PRIVATE
  -Xptxas=--warn-on-spills,--warn-on-local-memory-usage
  $<$<BOOL:${ATTNCHECK_WERROR}>:-Werror=all-warnings>)
