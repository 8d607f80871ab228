// verify() and list_cases(): from their options to a run.

#include "cases/families.hpp"
#include "cases/suites.hpp"
#include "gate/run/run.hpp"
#include "gate/subjects/python/function_subject.hpp"
#include "python/native/binding.hpp"

namespace attncheck::python {
namespace {

using Names = std::vector<std::string>;

constexpr double kMostSeconds = 1e7;

/// Carries KeyboardInterrupt and its like past the runner, which keeps going after a
/// std::exception.
struct Interrupted {
  std::exception_ptr error;
};

ptxemu::Settings settings_in(const nb::dict& options) {
  const auto seconds = entry<std::optional<double>>(options, "timeout");
  if (seconds && (std::isnan(*seconds) || *seconds <= 0 || *seconds > kMostSeconds)) {
    throw InputError("timeout must be above 0 and at most {:g} s, not {}", kMostSeconds, *seconds);
  }
  return {.seconds = seconds.value_or(0)};
}

double search_seconds_in(const nb::dict& options) {
  const auto seconds = entry<double>(options, "search");
  if (std::isnan(seconds) || seconds < 0 || seconds > kMostSeconds) {
    throw InputError("search must be from 0 to {:g} s, not {}", kMostSeconds, seconds);
  }
  return seconds;
}

/// `caller` is a Caller of _caller.py. The subject must stay on this thread, which holds the
/// interpreter's lock.
std::unique_ptr<Subject> open(const nb::callable& caller, const nb::dict& options) {
  const auto exchange = [caller](const FunctionMessage& call, double /*seconds*/) {
    try {
      const auto [header, values] = nb::cast<std::pair<std::string, nb::bytes>>(
          caller(call.header, nb::bytes(call.values.data(), call.values.size())));
      return FunctionMessage{header, {values.c_str(), values.size()}};
    } catch (const nb::python_error&) {
      throw Interrupted{std::current_exception()};  // NOLINT(bugprone-std-exception-baseclass)
    }
  };
  return open_function(function_in(options), exchange, settings_in(options));
}

Suite suite_in(const nb::dict& options) {
  return choose("suite", entry<std::string>(options, "suite"), kSuites);
}

std::vector<Case> select(const nb::dict& options, const Capabilities& subject) {
  return select_cases(suite_in(options), subject, entry<Names>(options, "cases"),
                      profile_in(options));
}

Names case_ids(const nb::callable& caller, const nb::dict& options) try {
  const std::vector<Case> cases = select(options, open(caller, options)->info().capabilities);
  Names ids(cases.size());
  std::ranges::transform(cases, ids.begin(), &Case::id);
  return ids;
} catch (const Interrupted& interrupted) {
  std::rethrow_exception(interrupted.error);
}

/// In training and in inference, with nothing judged.
void call_each(Subject& subject, const std::vector<Case>& cases) {
  const Capabilities& declared = subject.info().capabilities;
  for (const Case& c : cases) {
    if (why_unsupported(c, declared)) continue;
    Inputs inputs = make_inputs(c, 0);
    if (inputs.backward() && declared.has(Feature::backward)) {
      subject.execute(fit(c, declared), inputs, {});
    }
    inputs[Operand::d_o] = {};
    subject.execute(fit(c, declared), inputs, {});
  }
}

std::pair<std::string, std::string> verify(const nb::callable& caller,
                                           const nb::dict& options) try {
  Run run{.options = {{.profile = profile_in(options),
                       .seed = entry<std::uint64_t>(options, "seed"),
                       .settings = settings_in(options),
                       .accept = entry<Names>(options, "accept")},
                      1}};  // job, on this thread
  run.options.failures = entry<std::optional<std::string>>(options, "failures");
  run.options.search_seconds = search_seconds_in(options);
  run.options.opens_afresh = false;
  Subject* opened = nullptr;
  run.open = [&] {
    std::unique_ptr<Subject> subject = open(caller, options);
    opened = subject.get();
    return subject;
  };
  run.select = [&](const Capabilities& subject) {
    const std::vector<Case> cases = select(options, subject);
    caller.attr("compile_ahead")(nb::cpp_function([&] { call_each(*opened, cases); }),
                                 cases.size());
    return make_test_cases(cases, run.options.seed);
  };
  run.replay = [&](const std::string& id) { return nb::cast<std::string>(options["replay"](id)); };

  Report report{.command = "verify", .suite = std::string(name_of(suite_in(options)))};
  report.whole_suite = entry<Names>(options, "cases").empty();
  carry_out(run, report);
  return render(std::move(report));
} catch (const Interrupted& interrupted) {
  std::rethrow_exception(interrupted.error);
}

/// The features that are left once the limits and the types have had their say.
Names features_to_try(const nb::dict& options) {
  const FunctionInfo info = function_in(options);
  Names names;
  for (const Feature feature : info.capabilities.features) names.emplace_back(name_of(feature));
  return names;
}

}  // namespace

void bind_verify(nb::module_& module) {
  module.def("case_ids", case_ids);
  module.def("features_to_try", features_to_try);
  module.def("verify", verify);
  module.def("describe_function",
             [](const nb::dict& options) { return to_text(function_in(options)); });
}

}  // namespace attncheck::python
