#include "gate/judge/model_errors.hpp"

#include <fmt/format.h>

namespace attncheck {
namespace {

// Blocks are judged too, so that a fault in one head or tile is not averaged away.
constexpr Index kBlockRows = 64;

// How many times the worst model's error is well above it. There are many blocks, and each has
// fewer rows to average over.
constexpr double kTensorFactor = 2.5;
constexpr double kBlockFactor = 4;

// Up to this many times the limit, the case is undecided. Beyond, it fails.
constexpr double kFailingExcess = 2;

// Where a profile admits errors as large as the values, a tensor is settled only by being this near
// the truth, as a share of it. A block of it may instead be this near the models.
constexpr double kNear = 0.25;
constexpr double kNearModels = 1.5;

/// The whole tensor, or a block of rows of one head.
struct Group {
  Position first;
  Index rows = 0;
  double count = 0;
  double zz = 0;
  double tt = 0;

  [[nodiscard]] double rms_z() const { return count > 0 ? std::sqrt(zz / count) : 0; }
  /// The root mean square of the true values, in standard deviations as the errors are.
  [[nodiscard]] double rms_t() const { return count > 0 ? std::sqrt(tt / count) : 0; }
};

std::vector<Group> measure(const Truth& truth, const Tensor& got) {
  const Shape& shape = truth.values.shape();
  const Index per_head = ceil_div(shape.rows, kBlockRows);
  std::vector<Group> groups(1 + shape.batch * shape.heads * per_head);
  truth.for_each_used_row([&](const Position& row) {
    Group sums;
    truth.for_each_z(row, got, [&](Index, double z, double t) {
      ++sums.count;
      sums.zz += z * z;
      sums.tt += t * t;
    });
    const Index block = (row.batch * shape.heads + row.head) * per_head + row.row / kBlockRows;
    for (Group* group : {&groups.front(), &groups[1 + block]}) {
      if (group->rows++ == 0) {
        group->first = sums_over_queries(truth.output) ? row : truth.problem.in_whole(row);
      }
      group->count += sums.count;
      group->zz += sums.zz;
      group->tt += sums.tt;
    }
  });
  return groups;
}

/// On few rows every model may be lucky, so their error is taken as at least this. The error of
/// delta is one normal number for a whole query, which gives all gradients but dV the longer tail.
double least_error(const Truth& truth, const Group& group, bool whole) {
  const Shape& shape = truth.values.shape();
  const Index others = truth.other_length() * (whole ? shape.batch * shape.heads : 1);
  const Index rows = std::max<Index>(std::min(group.rows, others), 1);
  const bool has_delta = is_gradient(truth.output) && truth.output != Operand::dv;
  return 0.4 + (has_delta ? 1.1 : 0.4) / std::sqrt(double(rows));
}

Finding far_above(Operand output, const Group& group, bool whole, double models, double limit) {
  const std::string place =
      whole ? "" : fmt::format(" in the {} rows from {}", group.rows, position_text(group.first));
  return {Check::models, std::string(symbol_of(output)), Index(group.count),
          fmt::format("inside its bound, but the RMS error of {} elements{} is {:.3g} standard "
                      "deviations; correct kernels reach {:.2g}, and the limit is {:.2g}",
                      group.count, place, group.rms_z(), models, limit)};
}

}  // namespace

std::vector<Model> compared_models(const Problem& problem, Profile profile) {
  std::vector<Model> models;
  for (const Variant& variant : all_variants()) {
    if (variant.is_compared_with && admits(profile, variant.profile) &&
        variant.applies_to(problem)) {
      models.push_back({variant.method});
    }
  }
  return models;
}

void ModelErrors::add(const Outputs& of_model, const std::function<Truth(Operand)>& truth_of) {
  for (const Operand output : kOutputs) {
    if (!of_model[output] || output == Operand::lse) continue;
    const std::vector<Group> groups = measure(truth_of(output), of_model[output]);
    std::vector<double>& worst = worst_[output];
    worst.resize(groups.size());
    std::ranges::transform(groups, worst, worst.begin(),
                           [](const Group& group, double z) { return std::max(z, group.rms_z()); });
  }
}

void ModelErrors::compare(const Truth& truth, const Tensor& got, TensorResult& tensor,
                          std::vector<Finding>& findings) const {
  const std::vector<Group> groups = measure(truth, got);
  const std::vector<double>& models = worst_[truth.output];
  const Group& whole = groups.front();
  if (whole.count == 0) return;
  const auto limit = [&](std::size_t n) {
    return (n == 0 ? kTensorFactor : kBlockFactor) *
           std::max(models[n], least_error(truth, groups[n], n == 0));
  };
  const auto excess = [&](std::size_t n) { return groups[n].rms_z() / limit(n); };

  std::size_t worst = 0;
  bool blocks_are_near = true;
  for (std::size_t n = 1; n < groups.size(); ++n) {
    if (excess(n) > excess(worst)) worst = n;
    blocks_are_near &= groups[n].rms_z() <=
                       std::max({kNear * groups[n].rms_t(), kNearModels * models[n], kNearModels});
  }
  tensor.models = {whole.rms_z(), models.front(), excess(worst)};
  if (blocks_are_near || tensor.sight != Sight::blind) {
    tensor.resolution = std::min(tensor.resolution, limit(0) / whole.rms_t());
  }
  if (blocks_are_near && tensor.sight == Sight::blind && whole.rms_z() <= kNear * whole.rms_t()) {
    tensor.resolution = std::min(tensor.resolution, kNear);
  }
  if (excess(0) > kFailingExcess) worst = 0;
  if (excess(worst) > kFailingExcess) {
    findings.push_back(
        far_above(truth.output, groups[worst], worst == 0, models[worst], limit(worst)));
  }
}

}  // namespace attncheck
