#include "gate/judge/explanation.hpp"

#include <fmt/format.h>

#include "support/wording.hpp"

namespace attncheck {
namespace {

constexpr std::array<Index, 5> kTileSizes{16, 32, 64, 128, 256};

constexpr std::size_t kMostCauses = 2;

std::vector<Method> tiles_of_keys(Tiling tiling) {
  const bool by_rows = tiling == Tiling::keys || tiling == Tiling::all;
  const bool by_order = tiling == Tiling::order || tiling == Tiling::all;
  std::vector<Method> all;
  for (const Index size : kTileSizes) {
    all.push_back({.keys = size});
    if (by_rows) all.push_back({.rows = 128, .keys = size});
    if (by_order) all.push_back({.keys = size, .last_to_first = true});
    if (by_rows && by_order) all.push_back({.rows = 128, .keys = size, .last_to_first = true});
  }
  return all;
}

std::vector<Method> tiles_of_rows(const FaultInfo& info, Index group) {
  std::set<Index> sizes(kTileSizes.begin(), kTileSizes.end());
  // A serving kernel puts the heads of a group into one tile, which leaves it fewer queries.
  if (info.fault == Fault::v_in_first_window) {
    for (const Index size : kTileSizes) sizes.insert(std::max<Index>(size / group, 1));
    sizes.insert(kWholeRow);
  }
  std::vector<Method> all;
  std::ranges::transform(sizes, std::back_inserter(all), [](Index n) { return Method{.rows = n}; });
  return all;
}

std::vector<Method> tilings(const FaultInfo& info, const Problem& problem) {
  if (info.tiling == Tiling::none) return {Method{}};
  if (info.tiling == Tiling::rows) return tiles_of_rows(info, problem.group());
  std::vector<Method> all = tiles_of_keys(info.tiling);
  // Code that is written with whole matrices can have these faults too.
  if (info.kind == "finite sentinel" || info.kind == "softcap" || info.kind == "types") {
    all.push_back({.rows = kWholeRow, .keys = kWholeRow});
  }
  // A finite mask also shows whether the tiles that a query does not see are skipped.
  if (info.kind == "finite sentinel") {
    for (const Index size : kTileSizes) all.push_back({.rows = kWholeRow, .keys = size});
  }
  if (info.kind == "types") all.push_back({.keys = kWholeRow, .normalises_first = true});
  return all;
}

std::string window_options(Window window, Fault fault) {
  window.left += Index(fault == Fault::window_one_more) - Index(fault == Fault::window_one_fewer);
  window.right +=
      Index(fault == Fault::window_right_one_more) - Index(fault == Fault::window_right_one_fewer);
  return spell("window", fmt::format("{},{}", window.left, window.right));
}

/// The first for each fault. Of two faults that can be one and the same, the plainer is kept.
std::vector<Explanation> distinct(const std::vector<Explanation>& explanations) {
  const auto has = [](const std::vector<Explanation>& list, Fault fault) {
    return std::ranges::any_of(list, [&](const Explanation& e) { return e.model.fault == fault; });
  };
  std::vector<Explanation> kept;
  for (const Explanation& explanation : explanations) {
    const Fault fault = explanation.model.fault;
    const bool implied =
        (fault == Fault::wrong_scale && has(explanations, Fault::short_log2e)) ||
        (fault == Fault::always_top_left && has(explanations, Fault::always_causal)) ||
        (fault == Fault::wrong_scale && (has(explanations, Fault::k_descale_dropped) ||
                                         has(explanations, Fault::q_descale_dropped))) ||
        (fault == Fault::finite_max_and_mask && has(explanations, Fault::mask_minus_1e4)) ||
        (fault == Fault::empty_sequence_stale && has(explanations, Fault::empty_row_nan));
    if (!implied && !has(kept, fault)) kept.push_back(explanation);
  }
  return kept;
}

Cause cause_of(const Explanation& explanation, const Problem& problem,
               const Conventions& conventions) {
  const Model& model = explanation.model;
  const FaultInfo& info = info_of(model.fault);
  const Conventions followed = model.followed(conventions);
  Cause cause = attncheck::cause_of(model.fault);
  switch (model.fault) {
    case Fault::wrong_scale:
      cause.description =
          fmt::format("the scale is {:.4g} times what it should be", model.scale_factor);
      cause.options = spell("scale", fmt::format("{:.6g}", model.scale_factor * problem.scale));
      break;
    case Fault::other_alignment:
      cause.options =
          spell("causal", problem.causal == Causal::top_left ? "bottom-right" : "top-left");
      break;
    case Fault::causal_ignored: cause.options = spell("causal", "none"); break;
    case Fault::always_causal: cause.options = spell("causal", "bottom-right"); break;
    case Fault::always_top_left: cause.options = spell("causal", "top-left"); break;
    case Fault::window_one_more:
    case Fault::window_one_fewer:
    case Fault::window_right_one_more:
    case Fault::window_right_one_fewer:
      cause.options = window_options(problem.window, model.fault);
      break;
    case Fault::lse_base: cause.options = spell("lse_base", followed.lse_base_2 ? "2" : "e"); break;
    case Fault::empty_lse:
      cause.options = spell("empty_lse", followed.empty_row_lse > 0 ? "inf" : "minus-inf");
      break;
    default: break;
  }
  if (explanation.pass == Passes::backward && info.pass == Passes::both) {
    cause.description = "in the backward pass, " + cause.description;
    cause.options.clear();  // they would make the forward pass wrong
  }
  return cause;
}

}  // namespace

std::vector<Explanation> candidates(const Problem& problem, Passes pass, Index splits) {
  std::vector<Explanation> all;
  for (const FaultInfo& info : all_faults()) {
    if (pass != Passes::both && info.pass != Passes::both && info.pass != pass) continue;
    if (is_beyond_outputs(info.fault)) continue;
    const std::vector<Index> counts = splits == 0 && needs_splits(info.fault) && !problem.is_merge()
                                          ? std::vector<Index>{2, 3, 4, 8}
                                          : std::vector{std::max<Index>(splits, 1)};
    for (Method method : tilings(info, problem)) {
      for (const Index count : counts) {
        method.splits = count;
        if (can_affect(info.fault, problem, count)) {
          all.push_back(
              {{.method = method, .fault = info.fault, .marks_unknown = leaves_unknown(info.fault)},
               pass});
        }
      }
    }
  }
  return all;
}

Cause cause_of(Fault fault) {
  return {std::string(info_of(fault).name), std::string(info_of(fault).description), {}};
}

std::vector<Cause> causes_of(const std::vector<Explanation>& explanations, const Problem& problem,
                             const Conventions& conventions) {
  std::vector<Cause> causes;
  for (const Explanation& explanation : distinct(explanations)) {
    causes.push_back(cause_of(explanation, problem, conventions));
  }
  if (causes.size() > kMostCauses) causes.clear();
  return causes;
}

}  // namespace attncheck
