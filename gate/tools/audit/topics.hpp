// The topics by which the audit groups its cases and its faults: dense attention, and each feature.
#pragma once

#include "cases/capabilities.hpp"
#include "gate/model/faults.hpp"

namespace attncheck {

struct Topic {
  std::string_view name;
  bool (*has)(const Problem&);          // a case may have several topics
  std::vector<std::string_view> kinds;  // of its faults
};

inline constexpr std::size_t kDense = 0;

std::span<const Topic> all_topics();

/// The index of a fault's one topic.
std::size_t topic_of(const FaultInfo& fault);

/// Whether the audit puts this fault into the model on this case. The faults of dense attention
/// are not tried again under each feature.
bool is_tried_on(const FaultInfo& fault, const Case& c);

/// The declaration of a model kernel that takes this problem.
Capabilities model_capabilities(const Problem& problem);

}  // namespace attncheck
