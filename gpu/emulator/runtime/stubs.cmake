# A library fails to load if one symbol is missing, so the stand-in defines every call of the real
# runtime and driver. Those that it does not model get a weak stub that names itself. A variant for
# per-thread streams (_ptsz, _ptds) jumps to its ordinary call, since streams make no difference here.
function(write_runtime_stubs real_runtime driver_header source)
  execute_process(COMMAND ${CMAKE_NM} -D --defined-only ${real_runtime}
                  OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL " T [A-Za-z0-9_]+" exports "${listing}")
  list(TRANSFORM exports REPLACE " T " "")
  file(READ ${driver_header} header)
  string(REGEX MATCHALL "[ (]cu[A-Z][A-Za-z0-9_]+" of_driver "${header}")
  list(TRANSFORM of_driver REPLACE "[ (]" "")
  # A library may have been built with another version of CUDA than this one.
  list(APPEND exports ${of_driver}
       cudaEventElapsedTime_v2 cudaGraphAddNode_v2 cudaMemAdvise_v2 cudaMemPrefetchAsync_v2
       cudaStreamGetCaptureInfo_v2 cudaStreamGetCaptureInfo_v3
       cudaStreamUpdateCaptureDependencies_v2 cudaLaunchCooperativeKernelMultiDevice
       __cudaLaunchKernel __cudaLaunchKernel_ptsz)
  list(REMOVE_DUPLICATES exports)
  list(REMOVE_ITEM exports cudaRuntimeGetVersion cudaDriverGetVersion)

  set(text "extern \"C\" {\nint ptxemu_unmodelled_call(const char* name);\n")
  foreach(name IN LISTS exports)
    string(REGEX REPLACE "_pt(sz|ds)$" "" plain ${name})
    if(NOT plain STREQUAL name AND plain IN_LIST exports)
      string(APPEND text "[[gnu::naked]] void ${name}() { asm(\"jmp ${plain}@PLT\"); }\n")
    else()
      string(APPEND text
             "[[gnu::weak]] int ${name}() { return ptxemu_unmodelled_call(\"${name}\"); }\n")
    endif()
  endforeach()
  file(CONFIGURE OUTPUT ${source} CONTENT "${text}}\n" @ONLY)
endfunction()
