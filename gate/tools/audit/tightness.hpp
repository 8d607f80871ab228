// How much of each bound correct kernels use.
#pragma once

#include "gate/judge/judge.hpp"
#include "results/audit.hpp"

namespace attncheck {

class TightnessTally {
 public:
  void add(const Judge& judge, Profile profile, const Outputs& got, const CaseResult& result);
  void merge(const TightnessTally& other);

  /// A row for each profile, type, length and tensor.
  [[nodiscard]] std::vector<Tightness> rows() const;

 private:
  struct Histogram {
    std::vector<Index> counts;  // by the leading bits of the ratio
    double worst = 0;
  };

  std::map<std::tuple<Profile, DType, std::size_t, Operand>, Histogram> histograms_;
};

}  // namespace attncheck
