#include "gate/subjects/python/function_subject.hpp"

#include <utility>

#include "cases/traits.hpp"
#include "gate/subjects/python/first_calls.hpp"
#include "gpu/emulator/architecture.hpp"

namespace attncheck {
namespace {

constexpr double kFirstCallSeconds = 30;

/// Turns the exception that a function raised from a finding into a reason to leave the case out.
void decline(KernelResult& result) {
  std::erase_if(result.findings, [&](const Finding& finding) {
    return finding.check == Check::execution && finding.message == result.refusal;
  });
  result.unsupported = std::exchange(result.refusal, {});
}

class FunctionSubject : public Subject {
 public:
  FunctionSubject(FunctionInfo info, FunctionExchange exchange, const ptxemu::Settings& settings,
                  std::function<void()> restart)
      : info_(std::move(info)), exchange_(std::move(exchange)), restart_(std::move(restart)) {
    const FirstCall first_call = [&](const Setup& setup, const Inputs& inputs) {
      return call(setup, inputs, settings);
    };
    pages_taken_ = try_page_sizes(info_, first_call);
    if (info_.unsure_of_grouped_heads) try_grouped_heads(info_, first_call);
    if (info_.unsure_of_value_sizes) try_value_sizes(info_, first_call);
    if (info_.device.kind == DeviceKind::emulator) count_configurations(info_, first_call);
  }

  [[nodiscard]] const SubjectInfo& info() const override { return info_; }

  [[nodiscard]] bool is_lost() const override { return is_lost_; }

  KernelResult execute(const Setup& setup, const Inputs& inputs,
                       const ptxemu::Settings& settings) override {
    FunctionAnswer answer = call_with_or_without_views(setup, inputs, settings);
    if (answer.refusal && may_decline(setup.problem, answer.suspected)) decline(answer);
    for (const auto& [feature, why] : answer.left_out) {
      if (is_assumed(trait_of(feature))) {
        answer.declined[trait_of(feature)] = why;
      } else {
        answer.findings.push_back({Check::execution, "", 0, why});
      }
    }
    return std::move(static_cast<KernelResult&>(answer));
  }

  /// Only calling a function shows whether it launches emulated kernels, and what it returns.
  void complete(Report& report) override {
    const auto any_case = [&](const auto& test) { return std::ranges::any_of(report.cases, test); };
    const bool launches = any_case([](const CaseResult& c) { return !c.kernels.empty(); });
    if (launches && report.device.kind != DeviceKind::emulator) {
      report.device = {DeviceKind::emulator, ptxemu::kArchitectures.front().description()};
    } else if (!launches && report.device.kind == DeviceKind::emulator) {
      report.device = {DeviceKind::cpu, "the CPU"};
      report.sanitizer.reset();
      report.caveats.emplace_back("The function launched no kernel in the emulator.");
    }
    if (!any_case([](const CaseResult& c) {
          return std::ranges::count(c.tensors, Operand::lse, &TensorResult::output) > 0;
        })) {
      report.not_tried.push_back(trait_of(Feature::lse));
      std::erase_if(report.claims,
                    [](const Claim& c) { return c.trait == trait_of(Feature::lse); });
    }
    for (const Types& types : types_of(info_.capabilities)) {
      const auto has = [&](bool declined) {
        return any_case([&](const CaseResult& c) {
          return types_text(c.problem) == trait_of(types) &&
                 (c.verdict == Verdict::unsupported) == declined;
        });
      };
      if (has(true) && !has(false)) report.not_tried.push_back(trait_of(types));
    }
  }

 private:
  [[nodiscard]] bool is_assumed(const std::string& trait) const {
    return info_.capabilities.assumed.contains(trait);
  }

  /// Whether the call has something beyond dense attention that the user did not ask for.
  [[nodiscard]] bool may_decline(const Problem& p, const std::vector<Feature>& suspected) const {
    std::set<std::string> traits = declinable_traits_of(p);
    // To ask for pages is to ask for the lengths that go with them.
    for (const Feature feature : all_features()) {
      const std::optional<Feature> basis = basis_of(feature);
      if (basis && traits.contains(trait_of(feature))) traits.erase(trait_of(*basis));
    }
    for (const Feature feature : suspected) traits.insert(trait_of(feature));
    if (p.quantised() || p.dtype == DType::fp32) traits.insert(types_text(p));
    const bool is_new_page = p.cache.page > 0 && !pages_taken_.empty() &&
                             std::ranges::count(pages_taken_, p.cache.page) == 0;
    return is_new_page ||
           std::ranges::any_of(traits, [&](const std::string& trait) { return is_assumed(trait); });
  }

  /// A function that turns down a view is given contiguous tensors, so that the case is not lost.
  FunctionAnswer call_with_or_without_views(const Setup& setup, const Inputs& inputs,
                                            const ptxemu::Settings& settings) {
    FunctionAnswer first = call(setup, inputs, settings);
    const std::string strides = trait_of(Feature::strides);
    std::optional<std::string> why = first.unsupported;
    if (!why && is_assumed(strides)) why = first.refusal;

    Setup plain = setup;
    plain.placement.kind = Placement::Kind::bshd;
    plain.problem.cache.v_in_k &= info_.capabilities.limits.v_in_k;
    const bool has_views =
        setup.placement.kind != plain.placement.kind || setup.problem.cache != plain.problem.cache;
    if (!why || !has_views) return first;

    FunctionAnswer second = call(plain, inputs, settings);
    if (!second.unsupported && !second.refusal) second.declined[strides] = *why;
    return second;
  }

  FunctionAnswer call(const Setup& setup, const Inputs& inputs, const ptxemu::Settings& settings) {
    const int passes = inputs.backward() ? 2 : 1;
    const StoredCall stored(setup, inputs, info_.conventions);
    try {
      FunctionAnswer answer =
          read_answer(setup.problem, stored,
                      exchange_(write_call(setup, stored, info_.conventions, settings),
                                passes * settings.seconds));
      if (answer.device_lost && restart_) restart_();
      is_lost_ = answer.device_lost && !restart_;
      return answer;
    } catch (const FunctionLost& lost) {
      return {{.findings = {{Check::execution, "", 0, lost.what()}},
               .stopped = true,
               .hung = lost.hung}};
    }
  }

  FunctionInfo info_;
  FunctionExchange exchange_;
  std::function<void()> restart_;
  bool is_lost_ = false;
  std::vector<Index> pages_taken_;  // as first calls showed; empty if the user listed the sizes
};

}  // namespace

std::unique_ptr<Subject> open_function(FunctionInfo info, FunctionExchange exchange,
                                       ptxemu::Settings settings, std::function<void()> restart) {
  if (settings.seconds == 0) settings.seconds = kFirstCallSeconds;
  return std::make_unique<FunctionSubject>(std::move(info), std::move(exchange), settings,
                                           std::move(restart));
}

}  // namespace attncheck
