// What is known of a Python function before it is called.
#pragma once

#include "gate/subjects/subject.hpp"

namespace attncheck {

struct FunctionInfo : SubjectInfo {
  // No keyword shows whether a function takes these, so a first call may have to.
  bool unsure_of_grouped_heads = false;
  bool unsure_of_value_sizes = false;
};

/// As text, which a worker sends to the gate. The reader throws std::exception on any other text.
std::string to_text(const FunctionInfo& info);
FunctionInfo function_info_from(std::string_view text);

}  // namespace attncheck
