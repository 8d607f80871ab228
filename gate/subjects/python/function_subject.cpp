#include "gate/subjects/python/function_subject.hpp"

#include <cstring>

#include "cases/files/file_layout.hpp"
#include "cases/patterns.hpp"
#include "cases/traits.hpp"
#include "gate/subjects/observations.hpp"
#include "results/problem_json.hpp"
#include "support/names.hpp"

namespace attncheck {
namespace {

using Kind = Placement::Kind;
using Names = std::vector<std::string>;

constexpr double kFirstCallSeconds = 30;

std::string_view view_of(const Placement& placement) {
  if (placement.kind == Kind::strided) return name_of(placement.view);
  return placement.kind == Kind::expanded ? "expanded" : "contiguous";
}

FunctionMessage describe(const Setup& setup, const Inputs& inputs, const ptxemu::Settings& s) {
  const Problem& p = setup.problem;
  FunctionMessage message;
  Json header{{"dtype", name_of(p.dtype)},
              {"view", view_of(setup.placement)},
              {"huge_padding", setup.placement.huge_padding},
              {"settings",
               {{"seed", s.schedule_seed},
                {"fuse", s.fuse},
                {"seconds", s.seconds},
                {"sanitize", s.sanitize},
                {"poison", s.poison}}}};
  for (const Option& option : all_options()) {
    header["options"][std::string(option.name)] = option_json(option, p);
  }
  for_each_input(p, inputs, [&](Operand operand, const Tensor& tensor) {
    header["tensors"][std::string(name_of(operand))] =
        FileLayout{Layout::bhsd}.axes(operand, tensor.shape());
    const auto bytes = std::as_bytes(tensor.values());
    message.values.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  });
  message.header = header.dump();
  return message;
}

Outputs read_outputs(const Problem& problem, const Names& names, std::string_view values) {
  Outputs outputs;
  for (const std::string& name : names) {
    const Operand output = choose("an output", name, kOutputs);
    Tensor& tensor = outputs[output] = Tensor(shape_of(problem, output));
    const std::size_t bytes = tensor.values().size_bytes();
    if (values.size() < bytes) throw InputError("{} has the wrong size", name);
    std::memcpy(tensor.values().data(), values.data(), bytes);
    values.remove_prefix(bytes);
  }
  return outputs;
}

std::optional<std::string> text_in(const Json& reply, const char* name) {
  const Json& text = reply.at(name);
  return text.is_null() ? std::nullopt : std::optional(text.get<std::string>());
}

struct Answer : KernelResult {
  bool raised = false;  // an exception of any kind, which may be an emulated kernel's fault
};

Answer read_answer(const Problem& problem, const FunctionMessage& message) {
  const Json reply = Json::parse(message.header);
  Answer answer{{.outputs = read_outputs(problem, reply.at("outputs"), message.values),
                 .not_run = text_in(reply, "not_run"),
                 .unsupported = text_in(reply, "unsupported"),
                 .caveats = reply.at("caveats"),
                 .hung = reply.at("hung"),
                 .kernels = reply.at("kernels")},
                reply.at("raised")};
  for (const std::string& text : reply.at("observations").get<Names>()) {
    add_observations(ptxemu::observations_from(text), "", answer);
  }
  if (const auto failure = text_in(reply, "failure")) {
    answer.findings.push_back({Check::execution, "", 0, *failure});
    answer.stopped = true;
    if (answer.raised && !reply.at("faulted")) answer.refusal = failure;
  }
  for (const auto& [tensor, what] : reply.at("changed").items()) {
    answer.findings.push_back({Check::contained, tensor, 0, what});
  }
  return answer;
}

class FunctionSubject : public Subject {
 public:
  FunctionSubject(SubjectInfo info, FunctionExchange exchange)
      : info_(std::move(info)), exchange_(std::move(exchange)) {}

  [[nodiscard]] const SubjectInfo& info() const override { return info_; }

  /// A function that turns down a view is given contiguous tensors, so that the case is not lost.
  KernelResult execute(const Setup& setup, const Inputs& inputs,
                       const ptxemu::Settings& settings) override {
    KernelResult first = call(setup, inputs, settings);
    const std::string strides = trait_of(Feature::strides);
    std::optional<std::string> why = first.unsupported;
    if (!why && info_.capabilities.assumed.contains(strides)) why = first.refusal;
    if (!why || setup.placement.kind == Kind::bshd) return first;

    KernelResult second = call({setup.problem}, inputs, settings);
    if (!second.unsupported && !second.refusal) second.declined[strides] = *why;
    return second;
  }

  /// A function that was never meant for grouped heads raises on them, and on nothing else.
  void try_grouped_heads(const ptxemu::Settings& settings) {
    Capabilities& declared = info_.capabilities;
    const auto answer_to = [&](std::string_view heads) {
      Case c = parse_case(fmt::format("first/fp16/d64/q1-k1-{}/normal", heads));
      c.problem.dtype = declared.dtypes.front();
      static_cast<Setup&>(c) = fit(c, declared);
      Inputs inputs = make_inputs(c, 0);
      inputs[Operand::d_o] = {};
      return call(c, inputs, settings);
    };
    const Answer grouped = answer_to("h4x2");
    if (!grouped.raised || answer_to("h4").raised) return;
    std::erase(declared.features, Feature::grouped_heads);
    info_.caveats.push_back(
        fmt::format("It declined grouped heads: {}.", grouped.findings.back().message));
  }

  /// Only calling a function shows whether it launches emulated kernels, and what it returns.
  void complete(Report& report) const override {
    const auto any_case = [&](const auto& test) { return std::ranges::any_of(report.cases, test); };
    if (any_case([](const CaseResult& c) { return !c.kernels.empty(); })) {
      report.device = {DeviceKind::emulator, "PTX emulator (sm_80, A100 tensor cores)"};
    }
    if (!any_case([](const CaseResult& c) {
          return std::ranges::count(c.tensors, Operand::lse, &TensorResult::output) > 0;
        })) {
      report.not_tried.push_back(trait_of(Feature::lse));
      std::erase_if(report.claims,
                    [](const Claim& c) { return c.trait == trait_of(Feature::lse); });
    }
    for (const DType type : info_.capabilities.dtypes) {
      const auto has = [&](bool declined) {
        return any_case([&](const CaseResult& c) {
          return c.problem.dtype == type && (c.verdict == Verdict::unsupported) == declined;
        });
      };
      if (has(true) && !has(false)) report.not_tried.push_back(trait_of(type));
    }
  }

 private:
  Answer call(const Setup& setup, const Inputs& inputs, const ptxemu::Settings& settings) {
    const int passes = inputs.backward() ? 2 : 1;
    try {
      return read_answer(setup.problem,
                         exchange_(describe(setup, inputs, settings), passes * settings.seconds));
    } catch (const FunctionLost& lost) {
      return {{.findings = {{Check::execution, "", 0, lost.what()}},
               .stopped = true,
               .hung = lost.hung}};
    }
  }

  SubjectInfo info_;
  FunctionExchange exchange_;
};

}  // namespace

std::unique_ptr<Subject> open_function(FunctionInfo info, FunctionExchange exchange,
                                       ptxemu::Settings settings) {
  const bool unsure = info.unsure_of_grouped_heads;
  auto subject = std::make_unique<FunctionSubject>(std::move(info), std::move(exchange));
  if (settings.seconds == 0) settings.seconds = kFirstCallSeconds;
  if (unsure) subject->try_grouped_heads(settings);
  return subject;
}

}  // namespace attncheck
