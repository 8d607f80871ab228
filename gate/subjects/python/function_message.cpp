#include "gate/subjects/python/function_message.hpp"

#include <cstring>

#include "cases/files/file_layout.hpp"
#include "gate/subjects/appending.hpp"
#include "gate/subjects/observations.hpp"
#include "results/problem_json.hpp"
#include "support/names.hpp"

namespace attncheck {
namespace {

using Kind = Placement::Kind;
using Names = std::vector<std::string>;

constexpr FileLayout kHeadsFirst{Layout::bhsd};

std::string_view view_of(const Setup& setup) {
  const Placement& placement = setup.placement;
  if (placement.kind == Kind::strided) return name_of(placement.view);
  // Nothing can be written to a tensor whose heads share their memory.
  const bool expanded = placement.kind == Kind::expanded && !setup.problem.cache.append;
  return expanded ? "expanded" : "contiguous";
}

Json describe(const Problem& problem, Operand operand, const Shape& shape) {
  return {{"shape", kHeadsFirst.axes(operand, shape)},
          {"dtype", name_of(dtype_of(problem, operand))},
          {"symbol", symbol_of(operand)}};
}

/// Takes a tensor from the front of the values.
Tensor take_tensor(Operand operand, const Shape& shape, std::string_view& values) {
  Tensor tensor(shape);
  const std::size_t bytes = tensor.values().size_bytes();
  if (values.size() < bytes) throw InputError("{} has the wrong size", name_of(operand));
  if (bytes > 0) std::memcpy(tensor.values().data(), values.data(), bytes);
  values.remove_prefix(bytes);
  return tensor;
}

std::optional<std::string> text_in(const Json& reply, const char* name) {
  const Json& text = reply.at(name);
  return text.is_null() ? std::nullopt : std::optional(text.get<std::string>());
}

Feature feature_named(const std::string& name) {
  return choose("a feature", name, all_features());
}

}  // namespace

FunctionMessage write_call(const Setup& setup, const StoredCall& stored,
                           const Conventions& conventions, const ptxemu::Settings& settings) {
  const Problem& p = setup.problem;
  FunctionMessage message;
  Json header{{"view", view_of(setup)},
              {"dropout_seed", setup.dropout_seed},
              {"settings",
               {{"seed", settings.schedule_seed},
                {"fuse", settings.fuse},
                {"seconds", settings.seconds},
                {"sanitize", settings.sanitize},
                {"poison", settings.poison},
                {"threads", settings.threads},
                {"configuration", setup.configuration}}}};
  for (const Option& option : all_options()) {
    header["options"][std::string(option.name)] = option_json(option, p);
  }
  stored.for_each([&](Operand operand, const Tensor& tensor) {
    Json& entry = header["inputs"][std::string(name_of(operand))];
    entry = describe(p, operand, tensor.shape());
    // NaN is written as null.
    if (has_channels(operand)) entry["poison"] = poison_for(setup, conventions, operand);
    const auto bytes = std::as_bytes(tensor.values());
    message.values.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  });
  for (const Operand output : kOutputs) {
    if (!has_operand(p, output) || (is_gradient(output) && !stored[Operand::d_o])) continue;
    header["outputs"][std::string(name_of(output))] =
        describe(p, output, stored.output_shape(output));
  }
  message.header = header.dump();
  return message;
}

FunctionAnswer read_answer(const Problem& problem, const StoredCall& stored,
                           const FunctionMessage& message) {
  const Json reply = Json::parse(message.header);
  FunctionAnswer answer{{.not_run = text_in(reply, "not_run"),
                         .unsupported = text_in(reply, "unsupported"),
                         .caveats = reply.at("caveats"),
                         .hung = reply.at("hung"),
                         .kernels = reply.at("kernels")},
                        reply.at("raised"),
                        reply.at("device_lost")};
  for (const std::string& text : reply.at("observations").get<Names>()) {
    add_observations(ptxemu::observations_from(text), "", answer);
  }
  for (const Json& c : reply.at("configurations")) {
    answer.configurations.push_back({c.at("kernel"), c.at("text"), c.at("number"), c.at("of")});
  }
  if (const auto failure = text_in(reply, "failure")) {
    answer.findings.push_back({Check::execution, "", 0, *failure});
    answer.stopped = true;
    if (answer.raised && !reply.at("faulted")) answer.refusal = failure;
  }
  for (const auto& [tensor, what] : reply.at("changed").items()) {
    answer.findings.push_back({Check::contained, tensor, 0, what});
  }
  for (const std::string& name : reply.at("suspected").get<Names>()) {
    answer.suspected.push_back(feature_named(name));
  }
  for (const auto& [name, why] : reply.at("left_out").items()) {
    answer.left_out[feature_named(name)] = why;
  }

  std::string_view values = message.values;
  for (const std::string& name : reply.at("outputs").get<Names>()) {
    const Operand operand = choose("an output", name, kOperands);
    if (is_output(operand)) {
      answer.outputs[operand] = take_tensor(operand, shape_of(problem, operand), values);
    } else {
      check_appended(stored, operand, take_tensor(operand, stored[operand].shape(), values),
                     answer);
    }
  }
  return answer;
}

}  // namespace attncheck
