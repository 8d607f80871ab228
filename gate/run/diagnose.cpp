#include "gate/run/diagnose.hpp"

#include <fmt/core.h>

#include "cases/files/writers.hpp"
#include "cases/shrink.hpp"
#include "gate/judge/fault_matcher.hpp"
#include "results/text.hpp"
#include "support/atomic_write.hpp"
#include "support/digest.hpp"

namespace attncheck {
namespace {

constexpr int kMostShrinkSteps = 60;

// The limit of most file systems is 255.
constexpr std::size_t kLongestName = 160;

void name_in(CaseResult& result, const std::vector<Explanation>& explanations, const Judge& judge) {
  result.diagnosis.causes = causes_of(explanations, judge.problem(), judge.conventions());
  // Under `run`, options do not change what the kernel is asked for.
  for (Cause& cause : result.diagnosis.causes) cause.options.clear();
}

/// Keeps the explanations that best predict what the subject does at other lengths than the case's.
/// A real fault seldom has exactly the model's edges, so one that fails differently at another
/// length stays, as long as it reproduces as many other failures, and the case itself is
/// distinctive.
std::vector<Explanation> confirm(const std::vector<Explanation>& found, const Case& c,
                                 bool distinctive, Subject& subject, const CaseOptions& options) {
  if (found.empty()) return {};
  std::vector<std::map<Agreement, int>> tallies(found.size());
  for (const Case& resized : at_other_lengths(c, subject.info().capabilities)) {
    const JudgedCase other(make_test_case(resized, options.seed), subject, options,
                           Deviations::compute);
    if (other.hung) return {};
    FaultMatcher matcher(other.judge.value(), other.outputs, other.result.splits);
    for (std::size_t n = 0; n < found.size(); ++n) {
      if (tallies[n][Agreement::contradiction] == 0) ++tallies[n][matcher.agreement_with(found[n])];
    }
  }
  std::map<int, std::vector<Explanation>> by_misses;
  for (std::size_t n = 0; n < found.size(); ++n) {
    const int misses = tallies[n][Agreement::wrong_differently];
    const int allowed = distinctive ? tallies[n][Agreement::wrong_alike] : 0;
    if (tallies[n][Agreement::contradiction] == 0 && misses <= allowed) {
      by_misses[misses].push_back(found[n]);
    }
  }
  return by_misses.empty() ? std::vector<Explanation>{} : by_misses.begin()->second;
}

/// Names the type of the exception that a Python function raised, or else is empty.
std::string_view exception_of(const CaseResult& result) {
  if (result.findings.empty()) return {};
  const std::string_view message = result.findings.front().message;
  return message.starts_with("it raised ") ? message.substr(0, message.find(':')) : "";
}

/// Wrong numbers in one pass count as one way to fail, whichever check sees them.
std::tuple<Check, bool, std::string_view> way_of_failing(const CaseResult& result) {
  const Check check = result.findings.empty() ? Check::models : result.findings.front().check;
  const bool numeric = is_about_rounding(check) || check == Check::finite || check == Check::zero;
  return {numeric ? Check::bound : check,
          result.is_suspect(Operand::o) || result.is_suspect(Operand::lse), exception_of(result)};
}

/// There is nothing to look for if a finding has shown the cause, or if the numbers are an accident
/// of the schedule or of garbage, which no model can explain.
bool needs_no_search(const CaseResult& result) {
  return !result.diagnosis.causes.empty() ||
         std::ranges::any_of(result.findings, [](const Finding& f) {
           return f.check == Check::race || f.check == Check::uninitialised;
         });
}

std::string file_name(std::string id) {
  std::ranges::replace(id, '/', '_');
  if (id.size() > kLongestName) id = fmt::format("{}_{:x}", id.substr(0, kLongestName), mix(0, id));
  return id + ".safetensors";
}

void save(const JudgedCase& judged, const CaseOptions& options, const std::filesystem::path& folder,
          Shrunk& shrunk) {
  const Judge& judge = judged.judge.value();
  create_folder(folder);
  const std::string file = folder / file_name(shrunk.id);
  write_case_file(file, judge.problem(), judged.inputs, judged.outputs, judge.conventions());
  shrunk.file = file;

  // What a kernel did to memory, or to its process, is not in the file.
  if (!judge.verdict_on(judged.outputs).is_suspect()) return;
  std::vector<std::string> words{"check", file};
  std::ranges::move(options_for(judge.problem(), judge.conventions()), std::back_inserter(words));
  shrunk.check = command_line(words, options.profile);
}

}  // namespace

std::vector<std::size_t> choose_suspects(const std::vector<CaseResult>& results,
                                         std::size_t count) {
  std::map<std::string, Index> seen;
  std::vector<std::pair<Index, std::size_t>> ranked;
  for (std::size_t n = 0; n < results.size(); ++n) {
    // The explanations are of whole problems.
    if (!results[n].is_suspect() || !results[n].sampled_rows.empty()) continue;
    ranked.emplace_back(seen[results[n].family]++, n);
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min(ranked.size(), count));
  std::vector<std::size_t> chosen(ranked.size());
  std::ranges::transform(ranked, chosen.begin(), &std::pair<Index, std::size_t>::second);
  return chosen;
}

std::vector<Explanation> search_for_causes(const TestCase& test, Subject& subject,
                                           const CaseOptions& options, CaseResult& result) {
  if (needs_no_search(result)) return {};
  const JudgedCase again(test, subject, options, Deviations::compute);
  if (!again.result.is_suspect()) {
    result.notes.emplace_back("it did not fail when it was run again");
    return {};
  }
  FaultMatcher matcher(again.judge.value(), again.outputs, again.result.splits);
  if (!matcher.has_errors()) return {};
  result.diagnosis.searched = true;
  if (!test.generated && !matcher.is_distinctive()) return {};

  std::vector<Explanation> found = matcher.explain();
  if (test.generated) {
    found = confirm(found, *test.generated, matcher.is_distinctive(), subject, options);
  }
  name_in(result, found, *again.judge);
  return result.diagnosis.causes.empty() ? std::vector<Explanation>{} : found;
}

void match_causes(const TestCase& test, Subject& subject, const CaseOptions& options,
                  const std::vector<Explanation>& known, CaseResult& result) {
  if (needs_no_search(result)) return;
  const JudgedCase again(test, subject, options, Deviations::compute);
  FaultMatcher matcher(again.judge.value(), again.outputs, again.result.splits);
  name_in(result, matcher.explain(known), *again.judge);
}

Shrunk shrink_failure(const Case& c, Subject& subject, const CaseOptions& options,
                      const CaseResult& result,
                      const std::optional<std::filesystem::path>& folder) {
  bool hung = false;  // each hang costs a whole time limit
  const Case least =
      shrink(c, subject.info().capabilities, kMostShrinkSteps, [&](const Case& next) {
        if (hung) return false;
        const JudgedCase judged(make_test_case(next, options.seed), subject, options);
        hung = judged.hung;
        return !hung && judged.result.verdict == Verdict::fail &&
               way_of_failing(judged.result) == way_of_failing(result);
      });
  Shrunk shrunk{.id = least.id()};
  if (folder) {
    save(JudgedCase(make_test_case(least, options.seed), subject, options), options, *folder,
         shrunk);
  }
  return shrunk;
}

}  // namespace attncheck
