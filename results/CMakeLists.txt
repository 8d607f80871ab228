add_library(attncheck_results STATIC
  audit.cpp audit_json.cpp audit_text.cpp model.cpp report_json.cpp text.cpp)
target_link_libraries(attncheck_results PUBLIC attncheck_oracle nlohmann_json::nlohmann_json)
