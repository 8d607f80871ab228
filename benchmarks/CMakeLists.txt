add_executable(attncheck-timer timer.cpp)
target_link_libraries(attncheck-timer PRIVATE attncheck_subjects)
