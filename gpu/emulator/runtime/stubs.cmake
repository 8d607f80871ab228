# A library fails to load if one symbol is missing, so the stand-in defines every export of the real
# runtime. Those that it does not model get a weak stub that names itself. A per-thread-stream
# variant (_ptsz, _ptds) jumps to its ordinary call, since streams make no difference here.
function(write_runtime_stubs real_runtime source version_script)
  execute_process(COMMAND ${CMAKE_NM} -D --defined-only ${real_runtime}
                  OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL " T [A-Za-z0-9_]+" exports "${listing}")
  list(TRANSFORM exports REPLACE " T " "")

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
  # To come before the real cuBLAS and cuDNN, a symbol needs their version.
  set(major ${CUDAToolkit_VERSION_MAJOR})
  file(CONFIGURE OUTPUT ${version_script} CONTENT
       "libcudart.so.${major} { global: cuda*; __cuda*; ptxemu_*; local: *; };
        libcublas.so.${major} { cublasCreate_v2; };
        libcublasLt.so.${major} { cublasLtCreate; };
        libcudnn.so.9 { cudnnCreate; };\n")
endfunction()
