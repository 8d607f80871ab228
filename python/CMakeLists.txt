execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG QUIET)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "The Python package needs nanobind: ${Python_EXECUTABLE} -m pip install nanobind")
endif()

# A wheel serves every Python. What depends on the version is then in the package nanobind-backend.
if(SKBUILD_SABI_VERSION)
  set(stable_abi BACKEND_MODULE nanobind_backend)
endif()
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${stable_abi}
  native/arrays.cpp native/declaration.cpp native/emulator.cpp native/module.cpp
  native/reports.cpp native/saved.cpp native/tables.cpp native/verify.cpp)
target_compile_definitions(_core PRIVATE ATTNCHECK_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE attncheck_run)

# The program finds the rest beside itself.
install(TARGETS _core LIBRARY DESTINATION attncheck)
install(TARGETS attncheck RUNTIME DESTINATION attncheck/bin)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include DESTINATION attncheck/bin)
install(DIRECTORY attncheck DESTINATION . PATTERN __pycache__ EXCLUDE)
if(ATTNCHECK_HAVE_CUDA)
  install(TARGETS attncheck-worker attncheck-fa2 attncheck-fa3 DESTINATION attncheck/bin)
  install(TARGETS ptxemu cudart12 cudart13 cuda1 DESTINATION attncheck/bin/emulator)
endif()
