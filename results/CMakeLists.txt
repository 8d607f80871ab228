add_library(attncheck_results STATIC model.cpp report_json.cpp text.cpp)
target_link_libraries(attncheck_results PUBLIC attncheck_oracle nlohmann_json::nlohmann_json)
