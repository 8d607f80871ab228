add_library(attncheck_results STATIC
  acceptance.cpp audit.cpp audit_json.cpp audit_text.cpp baseline.cpp bench.cpp case_text.cpp
  code_coverage.cpp coverage.cpp failure_groups.cpp hazard_advice.cpp html.cpp junit.cpp kernel_names.cpp
  output_folder.cpp plan.cpp problem_json.cpp
  report.cpp report_files.cpp report_json.cpp report_reader.cpp shards.cpp text.cpp
  wrong_elements.cpp)
target_link_libraries(attncheck_results PUBLIC attncheck_oracle nlohmann_json::nlohmann_json
                                        PRIVATE pugixml::pugixml)
target_compile_options(attncheck_results PRIVATE -O1)

# report.html's parts are compiled in.
foreach(file page/frame.html page/style.css page/elements.js page/charts.js page/page.js
             recorded/audit/audit.json)
  cmake_path(GET file STEM name)
  file(READ ${file} ${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
configure_file(page/parts.hpp.in page_parts.hpp @ONLY)
target_include_directories(attncheck_results SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
