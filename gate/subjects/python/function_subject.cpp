#include "gate/subjects/python/function_subject.hpp"

#include "cases/files/file_layout.hpp"
#include "support/names.hpp"

namespace attncheck::python {
namespace {

using Names = std::vector<std::string>;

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

}  // namespace

KernelResult FunctionSubject::execute(const Setup& setup, const Inputs& inputs,
                                      const ptxemu::Settings& /*settings*/) {
  nb::object reply;
  try {
    reply = caller_(describe(setup, inputs));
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

void FunctionSubject::complete(Report& report) const {
  const auto [kind, device] =
      nb::cast<std::pair<std::string, std::string>>(caller_.attr("describe_device")());
  report.device = {
      choose("device", kind, std::array{DeviceKind::cpu, DeviceKind::emulator, DeviceKind::cuda}),
      device};
  report.versions = nb::cast<std::map<std::string, std::string>>(caller_.attr("versions")());
  if (!nb::cast<bool>(caller_.attr("gave_lse"))) {
    report.not_tried.emplace_back(description_of(Feature::lse));
  }
  for (const DType type : info_.capabilities.dtypes) {
    const auto has = [&](bool declined) {
      return std::ranges::any_of(report.cases, [&](const CaseResult& c) {
        return c.problem.dtype == type && (c.verdict == Verdict::unsupported) == declined;
      });
    };
    if (has(true) && !has(false)) report.not_tried.emplace_back(name_of(type));
  }
}

}  // namespace attncheck::python
