#include "gate/tools/audit/tightness.hpp"

#include <bit>
#include <numeric>

namespace attncheck {
namespace {

constexpr std::array<Index, 3> kMostKeys{32, 128, 512};

// A float32's exponent and four bits more, so a median is good to 3%.
constexpr int kDroppedBits = 19;
constexpr std::size_t kBins = std::size_t{1} << (31 - kDroppedBits);

std::size_t bin_of(double ratio) {
  return std::bit_cast<std::uint32_t>(std::abs(static_cast<float>(ratio))) >> kDroppedBits;
}

double middle_of(std::size_t bin) {
  return bin == 0 ? 0 : std::bit_cast<float>(std::uint32_t(2 * bin + 1) << (kDroppedBits - 1));
}

}  // namespace

void TightnessTally::add(const Judge& judge, Profile profile, const Outputs& got,
                         const CaseResult& result) {
  const Problem& problem = judge.problem();
  const std::size_t length = std::ranges::lower_bound(kMostKeys, problem.keys) - kMostKeys.begin();
  for (const TensorResult& tensor : result.tensors) {
    Histogram& histogram = histograms_[{profile, problem.dtype, length, tensor.output}];
    histogram.counts.resize(kBins);
    histogram.worst = std::max(histogram.worst, tensor.worst_ratio);
    const Truth truth = judge.truth(tensor.output);
    const auto values = got[tensor.output].values();
    for (std::size_t n = 0; n < values.size(); ++n) {
      const double bound = truth.bounds.values()[n];
      if (bound == 0 || std::isinf(bound)) continue;
      ++histogram.counts[bin_of((values[n] - truth.values.values()[n]) / bound)];
    }
  }
}

void TightnessTally::merge(const TightnessTally& other) {
  for (const auto& [key, theirs] : other.histograms_) {
    Histogram& ours = histograms_[key];
    ours.counts.resize(kBins);
    ours.worst = std::max(ours.worst, theirs.worst);
    std::ranges::transform(ours.counts, theirs.counts, ours.counts.begin(), std::plus{});
  }
}

std::vector<Tightness> TightnessTally::rows() const {
  std::vector<Tightness> rows;
  for (const auto& [key, histogram] : histograms_) {
    const auto [profile, type, length, output] = key;
    std::vector<Index> below(kBins);
    std::partial_sum(histogram.counts.begin(), histogram.counts.end(), below.begin());
    const std::size_t middle =
        std::ranges::lower_bound(below, (below.back() + 1) / 2) - below.begin();
    rows.push_back({profile, type, output, length < kMostKeys.size() ? kMostKeys.at(length) : 0,
                    histogram.worst, middle_of(middle)});
  }
  return rows;
}

}  // namespace attncheck
