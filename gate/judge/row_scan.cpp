#include "gate/judge/row_scan.hpp"

#include <fmt/format.h>

namespace attncheck {
namespace {

class RowScan {
 public:
  RowScan(const Problem& whole, const Usage& usage, const Judge& of_sample)
      : whole_(whole), usage_(usage), judge_(of_sample) {}

  [[nodiscard]] Finding check_zeros(Operand output, const Tensor& got) const {
    const bool of_keys = is_key_side(output);
    const RowFlags& used = usage_.of(output);
    const double truth = output == Operand::lse ? judge_.conventions().empty_row_lse : 0;
    Finding finding{Check::zero, std::string(symbol_of(output))};
    for_each_position(used.shape(), [&](const Position& row) {
      if (used[row] != 0 || !is_scanned(output, row)) return;
      for (Position at = row; at.column < got.shape().columns; ++at.column) {
        // NaN has a finding of its own.
        if (got[at] == truth || std::isnan(got[at]) || finding.count++ > 0) continue;
        finding.message =
            fmt::format("not {:g} {}; first at {}: got {:.6g}", truth,
                        of_keys ? "for keys that no query sees" : "in rows that see no key",
                        position_text(at), got[at]);
      }
    });
    return finding;
  }

  [[nodiscard]] Finding check_range(const Tensor& o) const {
    Finding finding{Check::range, std::string(symbol_of(Operand::o))};
    const auto check_row = [&](const Position& row, const RowRange& range) {
      if (usage_.queries[row] == 0 || !is_scanned(Operand::o, row)) return;
      for (Position at = row; at.column < whole_.value_size; ++at.column) {
        const Interval& allowed = range[at.column];
        if (allowed.holds(o[at]) || !std::isfinite(o[at]) || finding.count++ > 0) continue;
        finding.message = fmt::format(
            "outside the range of the visible V; first at {}: got {:.6g}, allowed {:.6g} to {:.6g}",
            position_text(at), o[at], allowed.low, allowed.high);
      }
    };
    for_each_wide_range(whole_, judge_.inputs(), judge_.profile(), check_row);
    return finding;
  }

 private:
  [[nodiscard]] bool is_scanned(Operand output, const Position& row) const {
    if (!is_judged(whole_, output, judge_.conventions(), row)) return false;
    return is_key_side(output) ||
           !std::ranges::binary_search(judge_.problem().sample.rows, row.row);
  }

  const Problem& whole_;
  const Usage& usage_;
  const Judge& judge_;
};

}  // namespace

void scan_other_rows(const Problem& whole, const Usage& usage, const Judge& of_sample,
                     const Outputs& outputs, std::vector<Finding>& findings) {
  const auto keep = [&](Finding finding) {
    if (finding.count == 0) return;
    finding.message =
        fmt::format("{} elements beyond the sample {}", finding.count, finding.message);
    findings.push_back(std::move(finding));
  };
  const RowScan scan(whole, usage, of_sample);
  if (outputs[Operand::o]) keep(scan.check_range(outputs[Operand::o]));
  for (const Operand output : kOutputs) {
    if (outputs[output]) keep(scan.check_zeros(output, outputs[output]));
  }
}

}  // namespace attncheck
