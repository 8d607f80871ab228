#include "gate/run/earlier_calls.hpp"

#include "cases/factors.hpp"
#include "cases/sequences.hpp"

namespace attncheck {
namespace {

constexpr std::size_t kMostRivals = 3;

/// A number of keys that suites seldom have. The count is the process's, as the subject's memory
/// is.
Index unused_length() {
  constexpr Index kFirst = 135;
  constexpr Index kCount = 54;
  static std::atomic<Index> taken = 0;
  return kFirst + taken++ % kCount;
}

bool has_same_sizes(const Problem& a, const Problem& b) {
  return std::tie(a.queries, a.keys, a.head_size) == std::tie(b.queries, b.keys, b.head_size);
}

/// The calls that may have left the failure something of theirs: itself with another scale, and the
/// first ones of its sizes.
std::vector<Case> rivals_of(std::span<const RunCase> earlier, const Case& failure) {
  std::vector<Case> rivals{failure};
  Problem& scaled = rivals.front().problem;
  const double usual = default_scale(scaled.head_size);
  scaled.scale = scaled.scale == usual ? usual / 2 : usual;
  for (const RunCase& c : earlier) {
    if (c.test.generated && has_same_sizes(c.result.problem, failure.problem)) {
      rivals.push_back(*c.test.generated);
    }
    if (rivals.size() == kMostRivals) break;
  }
  return rivals;
}

/// For a subject that cannot be made to forget. At lengths that it has never seen, two cases are
/// run in both orders. Each must pass when it is first, and fail when it is second.
class Crossover {
 public:
  Crossover(Subject& subject, const CaseOptions& options) : subject_(subject), options_(options) {}

  bool shows_order(const Case& failure, const std::vector<Case>& rivals) {
    for (const Case& rival : rivals) {
      length_ = unused_length();
      if (verdict_on(failure) != Verdict::pass) return false;
      const std::optional<Verdict> rival_second = verdict_on(rival);
      length_ = unused_length();
      if (verdict_on(rival) == Verdict::pass && verdict_on(failure) == Verdict::fail &&
          rival_second == Verdict::fail) {
        return true;
      }
    }
    return false;
  }

 private:
  std::optional<Verdict> verdict_on(const Case& c) {
    const auto lengthen = [&](Case& other) {
      const auto [queries, keys] = longest_lengths(other.problem);
      set_longest_lengths(other.problem, {queries == keys ? length_ : queries, length_});
    };
    const std::optional<Case> other = edited(c, lengthen, subject_.info().capabilities);
    if (!other) return std::nullopt;
    return JudgedCase(make_test_case(*other, options_.seed), subject_, options_).result.verdict;
  }

  Subject& subject_;
  const CaseOptions& options_;
  Index length_ = 0;
};

}  // namespace

bool depends_on_earlier_calls(std::span<const RunCase> cases, std::size_t n, Subject& subject,
                              const Jobs& jobs, const RunOptions& options) {
  const TestCase& test = cases[n].test;
  const auto passes = [&](Subject& on) {
    return JudgedCase(test, on, options).result.is_accepted();
  };
  // On a GPU, a race also makes a failure come and go.
  const bool is_repeatable = subject.info().device.kind != DeviceKind::cuda;
  if (passes(subject)) return is_repeatable;
  if (options.opens_afresh) return cases.size() > 1 && passes(*jobs.open());
  return test.generated &&
         Crossover(subject, options)
             .shows_order(*test.generated, rivals_of(cases.first(n), *test.generated));
}

}  // namespace attncheck
