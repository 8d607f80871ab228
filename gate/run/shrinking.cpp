#include "gate/run/shrinking.hpp"

#include <fmt/format.h>

#include "cases/files/writers.hpp"
#include "cases/shrink.hpp"
#include "results/failure_groups.hpp"
#include "results/text.hpp"
#include "support/atomic_write.hpp"
#include "support/digest.hpp"

namespace attncheck {
namespace {

constexpr int kMostShrinkSteps = 60;

// The limit of most file systems is 255.
constexpr std::size_t kLongestName = 160;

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
