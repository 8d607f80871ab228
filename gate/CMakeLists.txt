# Each folder may use only the ones before it. scripts/check_includes.py holds them to that.
add_subdirectory(model)
add_subdirectory(subjects)
add_subdirectory(judge)
add_subdirectory(run)
add_subdirectory(tools)
add_subdirectory(cli)
