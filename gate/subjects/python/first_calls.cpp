#include "gate/subjects/python/first_calls.hpp"

#include <fmt/ranges.h>

#include <ranges>

#include "cases/patterns.hpp"
#include "cases/traits.hpp"
#include "cases/tuning.hpp"

namespace attncheck {
namespace {

// Tried only if the function raises on one of kUsualPageSizes, since each may cost a compilation.
constexpr std::array<Index, 7> kOtherPageSizes{2, 4, 5, 8, 32, 128, 192};

/// The answer for one query and one key, in the first type on which the function does not raise.
FunctionAnswer answer_to(std::string_view head_size, std::string_view tokens,
                         const Capabilities& declared, const FirstCall& call) {
  std::optional<FunctionAnswer> first;
  for (const Types& types : types_of(declared)) {
    Case c = parse_case(fmt::format("first/fp16/d{}/q1-k1-{}/normal", head_size, tokens));
    set_types(c.problem, types, declared);
    static_cast<Setup&>(c) = fit(c, declared);
    Inputs inputs = make_inputs(c, 0);
    inputs[Operand::d_o] = {};
    FunctionAnswer answer = call(c, inputs);
    if (!answer.raised && !answer.unsupported) return answer;
    if (!first) first = std::move(answer);
  }
  return std::move(first).value();
}

/// What the function said, if it turned the call down.
std::optional<std::string> objection(const FunctionAnswer& answer) {
  return answer.refusal ? answer.refusal : answer.unsupported;
}

/// Nobody asked for these sizes, so the function may still decline a case that has one.
void limit_page_sizes(Capabilities& declared, const std::vector<Index>& sizes) {
  const std::vector<std::string> before = declared_traits(declared);
  declared.limits.page_sizes = sizes;
  for (const std::string& trait : declared_traits(declared)) {
    if (std::ranges::count(before, trait) == 0) declared.assumed.insert(trait);
  }
}

}  // namespace

std::vector<Index> try_page_sizes(FunctionInfo& info, const FirstCall& call) {
  Capabilities& declared = info.capabilities;
  if (!declared.has(Feature::paged) || !declared.limits.page_sizes.empty()) return {};
  std::vector<Index> taken;
  std::map<Index, std::string> declined;
  const auto try_size = [&](Index rows) {
    if (const auto why = objection(answer_to("64", fmt::format("page{}", rows), declared, call))) {
      declined[rows] = *why;
    } else {
      taken.push_back(rows);
    }
  };
  std::ranges::for_each(kUsualPageSizes, try_size);
  if (declined.empty()) return taken;
  std::ranges::for_each(kOtherPageSizes, try_size);
  if (taken.empty()) return taken;

  std::ranges::sort(taken);
  limit_page_sizes(declared, taken);
  info.caveats.push_back(fmt::format("It declined pages of {} rows: {}.",
                                     fmt::join(std::views::keys(declined), ", "),
                                     declined.begin()->second));
  return taken;
}

void count_configurations(FunctionInfo& info, const FirstCall& call) {
  Capabilities& declared = info.capabilities;
  for (const Case& c : cases_for_configuration(0, declared)) {
    Inputs inputs = make_inputs(c, 0);
    if (!declared.has(Feature::backward)) inputs[Operand::d_o] = {};
    for (const Configuration& used : call(c, inputs).configurations) {
      declared.configurations = std::max(declared.configurations, used.of);
    }
  }
}

void try_grouped_heads(FunctionInfo& info, const FirstCall& call) {
  Capabilities& declared = info.capabilities;
  const FunctionAnswer grouped = answer_to("64", "h4x2", declared, call);
  if (!grouped.raised || answer_to("64", "h4", declared, call).raised) return;
  std::erase(declared.features, Feature::grouped_heads);
  info.caveats.push_back(
      fmt::format("It declined grouped heads: {}.", grouped.findings.back().message));
}

void try_value_sizes(FunctionInfo& info, const FirstCall& call) {
  Capabilities& declared = info.capabilities;
  // A kernel that takes Dv to be D stays inside a V that is wider. Only one that has shown that it
  // looks at V's shape gets a narrower one.
  FunctionAnswer answer = answer_to("64x512", "h1", declared, call);
  if (objection(answer)) answer = answer_to("192x128", "h1", declared, call);
  if (answer.outputs[Operand::o]) return;
  std::erase(declared.features, Feature::value_size);
  std::erase_if(declared.head_sizes, [](HeadSize size) { return !size.is_square(); });
}

}  // namespace attncheck
