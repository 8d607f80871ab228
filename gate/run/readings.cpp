#include "gate/run/readings.hpp"

#include <fmt/ranges.h>

#include "cases/files/names.hpp"
#include "cases/files/other_meanings.hpp"
#include "gate/judge/masked_rows.hpp"
#include "gate/judge/sampling.hpp"
#include "gate/run/saved_failure.hpp"
#include "oracle/sample.hpp"
#include "support/wording.hpp"

namespace attncheck {
namespace {

// A misread file stands for a larger problem than it seemed to. Past this, about a minute of the
// oracle, a reading is confirmed on a sample of its rows.
constexpr double kMostWholeWork = 0x1p36;
constexpr Index kConfirmingRows = 256;

/// A way to read the tensors, and how it differs from the user's.
struct Reading {
  SavedOutputsCheck check;
  const MaskMeaning* mask = nullptr;
  std::string name;  // of the first difference
  std::vector<std::string> differences;
  std::vector<Setting> settings;

  void differ(std::string_view kind, std::string description, std::optional<Setting> setting) {
    if (name.empty()) name = kind;
    differences.push_back(std::move(description));
    if (setting) settings.push_back(std::move(*setting));
  }
};

using Readings = std::vector<Reading>;

/// Adds a copy of every reading for each choice, after `change(copy, choice)`. So the readings that
/// leave the most as it was come first.
template <class Choices, class Change>
void branch(Readings& readings, const Choices& choices, const Change& change) {
  const std::size_t before = readings.size();
  for (const auto& choice : choices) {
    for (std::size_t n = 0; n < before; ++n) {
      Reading copy = readings[n];
      change(copy, choice);
      readings.push_back(std::move(copy));
    }
  }
}

Readings readings_of_tensors(const Arrays& arrays, const std::vector<MaskMeaning>& masks,
                             const SavedOutputsCheck& check) {
  Readings readings{{check}};
  std::vector layouts{Layout::bshd, Layout::bhsd};
  // Three axes have no default layout.
  if (check.file.layout || !arrays.contains("q") || arrays.at("q").shape.size() != 3) {
    std::erase(layouts, check.file.layout.value_or(Layout::bshd));
  }
  branch(readings, layouts, [](Reading& r, Layout layout) {
    r.check.file.layout = layout;
    r.differ("other-layout", fmt::format("the tensors are in the layout {}", name_of(layout)),
             Setting{"layout", std::string(name_of(layout))});
  });
  branch(readings, check.file.dtype ? std::vector<DType>{} : other_types(arrays),
         [](Reading& r, DType type) {
           r.check.file.dtype = type;
           r.differ("other-type", fmt::format("the kernel's type is {}", name_of(type)),
                    Setting{"dtype", std::string(name_of(type))});
         });
  branch(readings, masks, [](Reading& r, const MaskMeaning& mask) {
    r.mask = &mask;
    r.differ("other-mask", mask.description, std::nullopt);
  });
  return readings;
}

Readings readings_of_options(const Reading& base, const ProblemFile& file) {
  Readings readings{base};
  if (file.problem.is_merge()) return readings;
  // On a square problem the two alignments are one, and PyTorch's layout suggests its own.
  std::vector masks{Causal::none, Causal::bottom_right, Causal::top_left};
  if (file.layout.layout == Layout::bhsd) std::swap(masks[1], masks[2]);
  std::erase(masks, file.problem.causal);
  branch(readings, masks, [](Reading& r, Causal mask) {
    r.check.file.values["causal"] = mask;
    r.differ("other-options",
             mask == Causal::none ? "there is no causal mask"
                                  : fmt::format("the mask is causal, {}", name_of(mask)),
             Setting{"causal", std::string(name_of(mask))});
  });
  if (base.check.file.values.contains("scale")) return readings;
  branch(readings, std::array{1.0}, [](Reading& r, double scale) {
    r.check.file.values["scale"] = scale;
    r.differ("other-options", "the scores are not scaled", Setting{"scale", "1"});
  });
  return readings;
}

Readings readings_of_lse(const Reading& base, const ProblemFile& file) {
  Readings readings{base};
  if (!file.outputs[Operand::lse]) return readings;
  const Conventions& given = base.check.conventions;
  branch(readings, std::array{!given.lse_base_2}, [](Reading& r, bool base_2) {
    r.check.conventions.lse_base_2 = base_2;
    const std::string name = base_2 ? "2" : "e";
    r.differ("other-options", "LSE is in base " + name, Setting{"lse_base", name});
  });
  std::vector<double> empty{-HUGE_VAL, HUGE_VAL, 0};
  std::erase(empty, given.empty_row_lse);
  branch(readings, empty, [](Reading& r, double lse) {
    r.check.conventions.empty_row_lse = lse;
    r.differ("other-options", fmt::format("a row that sees no key has an LSE of {}", lse),
             Setting{"empty_lse", lse < 0 ? "minus-inf" : fmt::format("{}", lse)});
  });
  return readings;
}

ProblemFile largest_slice(const ProblemFile& file) {
  Slice slice = Slices(file.problem, file.inputs, *file.cache).largest();
  return {slice.problem, std::move(slice.inputs), slice.cut(file.outputs), {}, file.layout};
}

/// Gives nothing if the tensors cannot be read in that way. With one key, O is V, so a kernel that
/// only copies V would be told that it passes. For a trial, one slice stands for a large file.
std::optional<ProblemFile> read_as(Arrays arrays, const Reading& reading, bool is_trial) {
  if (reading.mask != nullptr) {
    arrays.erase("mask");
    arrays.erase("bias");
    arrays.insert(reading.mask->tensors.begin(), reading.mask->tensors.end());
  }
  FileOptions options = reading.check.file_options();
  options.screens_cache = !is_trial;
  try {
    ProblemFile file = read_problem(std::move(arrays), options);
    if (file.problem.keys <= 1) return std::nullopt;
    return is_trial && file.cache ? largest_slice(file) : std::move(file);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// A quick test of a reading: whether a few rows of one output are within a wide bound.
bool is_promising(const ProblemFile& file, const Reading& reading, Operand output) {
  if (!file.outputs[output]) return true;
  ProblemFile few{file.problem, file.inputs, {{output, file.outputs[output]}}};
  for (const Option& option : all_options()) {
    const auto given = reading.check.file.values.find(option.name);
    if (given != reading.check.file.values.end()) option.field.set(few.problem, given->second);
  }
  few.problem.bias_gradient = few.problem.sink_gradient = false;
  if (!is_gradient(output)) few.inputs[Operand::d_o] = {};
  if (const auto sample = choose_sample(few.problem, kLeastSampledRows, 0)) {
    few.problem = *sample;
    few.inputs = sample_of(std::move(few.inputs), *sample);
    few.outputs[output] = sample_of(few.outputs[output], *sample);
  }
  const Profile profile = std::max(reading.check.options.profile, Profile::loose);
  set_aside_masked_rows(few, reading.check.conventions, profile, false);
  const Judge judge(few.problem, few.inputs, reading.check.conventions, {profile});
  return judge.verdict_on(few.outputs).findings.empty();
}

/// Judges the tensors as `check` would under this reading, and adds the profile if it needs a wider
/// one.
bool passes(const Arrays& arrays, Reading& reading) {
  std::optional<ProblemFile> file = read_as(arrays, reading, false);
  if (!file) return false;
  CaseOptions& options = reading.check.options;
  if (options.rows == 0 && !file->cache && file->problem.work() > kMostWholeWork) {
    options.rows = kConfirmingRows;
    reading.differences.back() += fmt::format(" (tried on {} rows)", kConfirmingRows);
  }
  std::optional<Profile> wider;
  const std::shared_ptr<const SavedCache> cache = file->cache;
  const auto widen = [&](const JudgedCase& judged, Report& /*report*/) {
    if (!judged.result.is_suspect()) return;
    wider = SavedFailure(judged, cache.get()).find_profile().accepted_under;
  };
  const Report report = judge_saved(std::move(*file), reading.check, widen);
  if (wider) {
    options.profile = *wider;
    reading.differ("", fmt::format("the kernel rounds as the profile {} admits", name_of(*wider)),
                   Setting{"profile", std::string(name_of(*wider))});
  }
  return wider || report.cases.front().verdict == Verdict::pass;
}

/// The first choice of options that passes, with the tensors read as `base` reads them.
std::optional<Reading> find_options(const Arrays& arrays, const Reading& base) {
  const std::optional<ProblemFile> file = read_as(arrays, base, true);
  const auto is_saved = [&](Operand output) { return bool(file->outputs[output]); };
  if (!file || std::ranges::none_of(kOutputs, is_saved)) return std::nullopt;
  for (const Reading& options : readings_of_options(base, *file)) {
    if (!is_promising(*file, options, is_saved(Operand::o) ? Operand::o : Operand::dq)) continue;
    for (Reading& reading : readings_of_lse(options, *file)) {
      if (reading.differences.empty() || !is_promising(*file, reading, Operand::lse)) continue;
      if (passes(arrays, reading)) return std::move(reading);
    }
    // If the user's own reading fits O, then an option that changes little would only seem a cure.
    if (options.differences.empty() && is_saved(Operand::o)) break;
  }
  return std::nullopt;
}

}  // namespace

std::optional<PassingReading> find_passing_reading(Arrays arrays, const SavedOutputsCheck& check) {
  try {
    std::vector<std::string> notes;
    arrays = with_usual_names(std::move(arrays), notes);
  } catch (const InputError&) {
    return std::nullopt;
  }
  if (!arrays.contains("q") && !arrays.contains("o_parts")) return std::nullopt;
  const std::vector<MaskMeaning> masks = other_mask_meanings(arrays);
  std::optional<PassingReading> best;
  for (const Reading& base : readings_of_tensors(arrays, masks, check)) {
    const std::optional<Reading> found = find_options(arrays, base);
    if (!found) continue;
    // A wider profile can stand in for a narrower type, so a reading that needs none is better.
    const bool keeps_profile = found->check.options.profile == check.options.profile;
    if (best && !keeps_profile) continue;
    best = {{found->name, fmt::format("{}", fmt::join(found->differences, ", and ")),
             spell(found->settings)},
            !base.differences.empty()};
    if (keeps_profile) break;
  }
  return best;
}

}  // namespace attncheck
