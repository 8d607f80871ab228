#include "gate/run/neighbours.hpp"

#include "cases/patterns.hpp"
#include "results/failure_groups.hpp"

namespace attncheck {
namespace {

constexpr int kMostNeighbours = 100;

/// A pass says nothing if the checks could not have seen the failure in it.
bool is_free_of(const CaseResult& other, const CaseResult& failure) {
  if (other.is_not_run() || other.verdict == Verdict::unsupported) return false;
  const auto wrong = std::ranges::find_if(
      failure.tensors, [&](const TensorResult& t) { return failure.is_suspect(t.output); });
  if (wrong == failure.tensors.end()) {
    const bool is_backward = failure.findings.front().message.starts_with("backward pass");
    return other.backward || !is_backward;
  }
  const auto tensor = std::ranges::find(other.tensors, wrong->output, &TensorResult::output);
  if (tensor == other.tensors.end()) return false;
  const bool is_structural =
      !std::ranges::all_of(failure.findings, is_about_rounding, &Finding::check);
  return is_structural || tensor->sight == Sight::sighted;
}

}  // namespace

Trigger try_neighbours(const Case& failure, const CaseResult& result, Subject& subject,
                       const CaseOptions& options) {
  bool hung = false;  // each hang costs a whole time limit
  const auto fails = [&](const Case& c) -> std::optional<bool> {
    if (hung || is_beyond(c, options.profile)) return std::nullopt;
    const JudgedCase other(make_test_case(c, options.seed), subject, options);
    hung = other.hung;
    if (!other.result.is_suspect()) {
      return is_free_of(other.result, result) ? std::optional(false) : std::nullopt;
    }
    const bool is_alike = !hung && way_of_failing(other.result) == way_of_failing(result);
    return is_alike ? std::optional(true) : std::nullopt;
  };
  return find_trigger(failure, subject.info().capabilities, kMostNeighbours, fails);
}

}  // namespace attncheck
