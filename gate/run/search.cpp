#include "gate/run/search.hpp"

#include <chrono>
#include <deque>

#include "cases/case_finder.hpp"
#include "cases/patterns.hpp"

namespace attncheck {
namespace {

// Cases are chosen in rounds, and jobs idle at the end of each.
constexpr std::size_t kCasesPerJob = 8;

// A case that reaches new code is followed by this many that are near it.
constexpr std::size_t kFollowers = 6;

// A report must stay readable. Past the first number only what does not pass is listed, and at the
// second the search ends.
constexpr std::size_t kMostListed = 10'000;
constexpr std::size_t kMostCases = 12'000;

// A small declaration has only so many cases.
constexpr int kMostRepeats = 200;

/// Chooses the cases: in turn one with new triples of conditions, and one near a case that reached
/// new code.
class Chooser {
 public:
  Chooser(const Capabilities& subject, const RunOptions& options)
      : finder_(subject, "search", Crossing::none, options.seed), profile_(options.profile) {}

  void note(const RunCase& run) {
    if (!run.test.generated) return;
    ids_.insert(run.test.id);
    finder_.note(*run.test.generated);
    if (run.reached_new_code) leads_.insert(leads_.end(), kFollowers, *run.test.generated);
  }

  std::optional<Case> choose() {
    for (int repeats = 0; repeats < kMostRepeats; ++repeats) {
      Case c = candidate();
      if (!is_beyond(c, profile_) && ids_.insert(c.id()).second) return c;
    }
    return std::nullopt;
  }

 private:
  Case candidate() {
    follows_ = !follows_ && !leads_.empty();
    if (!follows_) return finder_.further();
    // The latest lead is to the code that was hardest to reach.
    const Case lead = std::move(leads_.back());
    leads_.pop_back();
    return finder_.near(lead);
  }

  CaseFinder finder_;
  Profile profile_;
  std::set<std::string> ids_;
  std::deque<Case> leads_;
  bool follows_ = false;
};

std::vector<RunCase> next_round(Chooser& chooser, std::size_t size, std::uint64_t seed) {
  std::vector<RunCase> round;
  while (round.size() < size) {
    const std::optional<Case> c = chooser.choose();
    if (!c) break;
    round.push_back({make_test_case(*c, seed)});
  }
  return round;
}

}  // namespace

Search search(Runner& runner, const Jobs& jobs, const RunOptions& options,
              std::vector<RunCase>& cases, const std::function<void(std::size_t)>& kept) {
  using Clock = std::chrono::steady_clock;
  Search done{options.search_seconds};
  Chooser chooser(jobs.info().capabilities, options);
  for (const RunCase& c : cases) chooser.note(c);
  const auto start = Clock::now();
  const auto seconds = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };

  while (seconds() < done.seconds && cases.size() < kMostCases && !runner.has_hung()) {
    if (options.progress) {
      options.progress(std::size_t(seconds()), std::size_t(std::ceil(done.seconds)), "s of search");
    }
    std::vector<RunCase> round = next_round(chooser, kCasesPerJob * jobs.count(), options.seed);
    if (round.empty()) break;
    runner.judge_while(round, [&] { return seconds() < done.seconds; });
    for (RunCase& c : round) {
      ++done.cases;
      done.with_new_code += Index(c.reached_new_code);
      chooser.note(c);
      if (cases.size() >= kMostListed && c.result.is_accepted()) continue;
      cases.push_back(std::move(c));
      kept(cases.size() - 1);
    }
  }
  if (options.progress) options.progress(1, 1, "");
  return done;
}

}  // namespace attncheck
