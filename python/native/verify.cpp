// verify() and list_cases(): from their options to a run.

#include "cases/families.hpp"
#include "cases/suites.hpp"
#include "gate/run/run.hpp"
#include "gate/subjects/python/function_subject.hpp"
#include "python/native/binding.hpp"

namespace attncheck::python {
namespace {

using Names = std::vector<std::string>;

// Suites grow with these.
constexpr Index kMaxSize = 4096;

Index checked(const char* what, Index value) {
  if (value < 1 || value > kMaxSize) {
    throw InputError("{} must be 1 to {}, not {}", what, kMaxSize, value);
  }
  return value;
}

Capabilities capabilities_in(const nb::dict& options) {
  Capabilities c{.layouts = {Layout::bshd}};
  for (const std::string& name : entry<Names>(options, "dtypes")) {
    c.dtypes.push_back(choose("a dtype", name, kKernelTypes));
  }
  for (const std::string& name : entry<Names>(options, "masks")) {
    c.masks.push_back(choose("a mask", name, kCausals));
  }
  for (const std::string& name : entry<Names>(options, "features")) {
    c.features.push_back(choose("a feature", name, all_features()));
  }
  c.head_sizes = entry<std::optional<std::vector<Index>>>(options, "head_sizes")
                     .value_or(all_capabilities().head_sizes);
  for (const Index size : c.head_sizes) checked("a head size", size);
  c.query_multiple = c.key_multiple =
      checked("length_multiple", entry<Index>(options, "length_multiple"));
  if (c.dtypes.empty() || c.head_sizes.empty()) {
    throw InputError("dtypes and head_sizes cannot be empty");
  }
  return c;
}

Suite suite_in(const nb::dict& options) {
  return choose("suite", entry<std::string>(options, "suite"), kSuites);
}

std::vector<Case> select(const nb::dict& options) {
  return select_cases(suite_in(options), capabilities_in(options), entry<Names>(options, "cases"),
                      profile_in(options));
}

Names case_ids(const nb::dict& options) {
  const std::vector<Case> cases = select(options);
  Names ids(cases.size());
  std::ranges::transform(cases, ids.begin(), &Case::id);
  return ids;
}

/// `caller` is a Caller of _caller.py.
std::pair<std::string, std::string> verify(const nb::callable& caller, const nb::dict& options) {
  const SubjectInfo info{entry<std::string>(options, "name"), capabilities_in(options),
                         conventions_in(options)};
  // With one job, the function is called on this thread alone, which holds the interpreter's lock.
  Run run{.options = {{profile_in(options), entry<std::uint64_t>(options, "seed")}, 1}};
  if (const auto folder = entry<std::optional<std::string>>(options, "failures"))
    run.options.failures = *folder;
  run.open = [&] { return std::make_unique<FunctionSubject>(caller, info); };
  run.select = [&](const Capabilities& /*subject*/) {
    return make_test_cases(select(options), run.options.seed);
  };
  run.replay = [&](const std::string& id) {
    return nb::cast<std::string>(caller.attr("replay")(id));
  };

  Report report{.command = "verify", .suite = std::string(name_of(suite_in(options)))};
  try {
    carry_out(run, report);
  } catch (const Interrupted& interrupted) {
    std::rethrow_exception(interrupted.error);
  }
  return render(std::move(report));
}

}  // namespace

void bind_verify(nb::module_& module) {
  module.def("case_ids", case_ids);
  module.def("verify", verify);
}

}  // namespace attncheck::python
