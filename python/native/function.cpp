// verify(): a Python function as the subject.

#include "cases/families.hpp"
#include "cases/files/file_layout.hpp"
#include "cases/suites.hpp"
#include "gate/run/runner.hpp"
#include "python/native/binding.hpp"

namespace attncheck::python {
namespace {

using Names = std::vector<std::string>;

// Suites grow with these.
constexpr Index kMaxSize = 4096;

/// Carries KeyboardInterrupt and its like past the runner, which keeps going after a
/// std::exception.
struct Interrupted {
  std::exception_ptr error;
};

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

nb::dict describe(const Setup& setup, const Inputs& inputs) {
  const Problem& p = setup.problem;
  nb::dict call;
  call["dtype"] = std::string(name_of(p.dtype));
  call["options"] = options_of(p);
  nb::dict tensors;
  for_each_input(p, inputs, [&](Operand operand, const Tensor& tensor) {
    tensors[nb::cast(name_of(operand))] =
        to_numpy(tensor.values(), FileLayout{Layout::bhsd}.axes(operand, tensor.shape()));
  });
  call["tensors"] = tensors;
  return call;
}

class FunctionSubject : public Subject {
 public:
  FunctionSubject(nb::callable run, SubjectInfo info)
      : run_(std::move(run)), info_(std::move(info)) {}

  [[nodiscard]] const SubjectInfo& info() const override { return info_; }

  KernelResult execute(const Setup& setup, const Inputs& inputs,
                       const ptxemu::Settings& /*settings*/) override {
    nb::object reply;
    try {
      reply = run_(describe(setup, inputs));
    } catch (const nb::python_error&) {
      throw Interrupted{std::current_exception()};  // NOLINT(bugprone-std-exception-baseclass)
    }
    using Text = std::optional<std::string>;
    KernelResult result{.not_run = nb::cast<Text>(reply.attr("not_run")),
                        .unsupported = nb::cast<Text>(reply.attr("unsupported")),
                        .kernels = nb::cast<Names>(reply.attr("kernels"))};
    if (const auto failure = nb::cast<Text>(reply.attr("failure"))) {
      result.findings.push_back({Check::execution, "", 0, *failure});
    }
    for (const std::string& name : nb::cast<Names>(reply.attr("changed"))) {
      result.findings.push_back({Check::contained, name, 0, "this input was changed"});
    }
    using Packed = nb::ndarray<const double, nb::c_contig, nb::device::cpu>;
    for (const auto& [name, values] :
         nb::cast<std::map<std::string, Packed>>(reply.attr("outputs"))) {
      const Operand output = choose("an output", name, kOutputs);
      Tensor& tensor = result.outputs[output] = Tensor(shape_of(setup.problem, output));
      if (values.size() != tensor.values().size()) throw InputError("{} has the wrong size", name);
      std::copy_n(values.data(), values.size(), tensor.values().begin());
    }
    return result;
  }

 private:
  nb::callable run_;
  SubjectInfo info_;
};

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
  // The function is called on this thread alone, which holds the interpreter's lock.
  RunOptions run{{profile_in(options), entry<std::uint64_t>(options, "seed")}, 1};
  if (const auto folder = entry<std::optional<std::string>>(options, "failures")) {
    run.failures = *folder;
  }
  std::vector<TestCase> tests;
  for (const Case& c : select(options)) tests.push_back(make_test_case(c, run.seed));

  Report report{.command = "verify",
                .suite = std::string(name_of(suite_in(options))),
                .profile = run.profile,
                .seed = run.seed};
  describe_subject(info, report);
  try {
    report.cases = run_test_cases(tests, std::make_unique<FunctionSubject>(caller, info), {}, run);
  } catch (const Interrupted& interrupted) {
    std::rethrow_exception(interrupted.error);
  }

  const auto [kind, device] =
      nb::cast<std::pair<std::string, std::string>>(caller.attr("describe_device")());
  report.device = {
      choose("device", kind, std::array{DeviceKind::cpu, DeviceKind::emulator, DeviceKind::cuda}),
      device};
  report.versions = nb::cast<std::map<std::string, std::string>>(caller.attr("versions")());
  if (!nb::cast<bool>(caller.attr("gave_lse"))) {
    report.not_tried.emplace_back(description_of(Feature::lse));
  }
  for (const DType type : info.capabilities.dtypes) {
    const auto has = [&](bool declined) {
      return std::ranges::any_of(report.cases, [&](const CaseResult& c) {
        return c.problem.dtype == type && (c.verdict == Verdict::unsupported) == declined;
      });
    };
    if (has(true) && !has(false)) report.not_tried.emplace_back(name_of(type));
  }
  const auto replay = [&](const std::string& id) {
    return nb::cast<std::string>(caller.attr("replay")(id));
  };
  for (CaseResult& result : report.cases) {
    result.replay = replay(result.id);
    if (auto& shrunk = result.diagnosis.shrunk) shrunk->replay = replay(shrunk->id);
  }
  return render(std::move(report));
}

}  // namespace

void bind_function(nb::module_& module) {
  module.def("case_ids", case_ids);
  module.def("verify", verify);
}

}  // namespace attncheck::python
