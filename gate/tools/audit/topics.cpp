#include "gate/tools/audit/topics.hpp"

namespace attncheck {
namespace {

bool has_cache(const Problem& p) {
  return !p.seqused_k.empty() || p.cache != Cache{};
}

bool has_masks(const Problem& p) {
  return (p.mask || p.bias || p.chunk > 0) && !p.is_merge();
}

bool is_dense(const Problem& p) {
  return !p.is_forward_only() && !has_cache(p) && !has_masks(p) && p.head_size == p.value_size &&
         !p.sinks && p.dropout == 0;
}

}  // namespace

std::span<const Topic> all_topics() {
  static const std::vector<Topic> kTopics{
      {"dense", is_dense},
      {"caches", has_cache, {"pages", "used lengths", "appending", "eviction"}},
      {"packed batches", [](const Problem& p) { return p.packed(); }, {"empty sequence"}},
      {"masks and biases", has_masks, {"mask tensor", "bias", "chunks"}},
      {"Dv unlike D", [](const Problem& p) { return p.head_size != p.value_size; }, {"head sizes"}},
      {"sinks", [](const Problem& p) { return p.sinks; }, {"sinks"}},
      {"FP8", [](const Problem& p) { return p.quantised(); }, {"descales", "FP8"}},
      {"dropout", [](const Problem& p) { return p.dropout > 0; }, {"dropout", "keep mask"}},
      {"merging", [](const Problem& p) { return p.is_merge(); }, {"merging", "split-K"}}};
  return kTopics;
}

std::size_t topic_of(const FaultInfo& fault) {
  if (fault.fault == Fault::split_own_delta) return kDense;  // it is no fault of the merge
  const auto topic = std::ranges::find_if(
      all_topics(), [&](const Topic& t) { return std::ranges::count(t.kinds, fault.kind) > 0; });
  return topic == all_topics().end() ? kDense : topic - all_topics().begin();
}

bool is_tried_on(const FaultInfo& fault, const Case& c) {
  const Problem& problem = c.problem;
  if (!can_affect(fault.fault, problem, problem.splits)) return false;
  const Conditions trigger = reported_trigger(fault.fault);
  if (trigger.any() && !includes(conditions_of(c), trigger)) return false;
  const Topic& topic = all_topics()[topic_of(fault)];
  if (problem.quantised()) return topic.name == "FP8";
  return topic.name == "merging" ? problem.is_merge()
                                 : fault.applies != nullptr || trigger.any() || is_dense(problem);
}

Capabilities model_capabilities(const Problem& problem) {
  if (problem.quantised()) return fp8_capabilities();
  Capabilities subject = problem.is_merge() ? merge_capabilities() : all_capabilities();
  subject.dtypes.push_back(DType::fp32);
  return subject;
}

}  // namespace attncheck
