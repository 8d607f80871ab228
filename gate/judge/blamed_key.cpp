#include "gate/judge/blamed_key.hpp"

#include <fmt/format.h>

#include <map>

namespace attncheck {
namespace {

// Two random vectors of kLeastChannels are this well aligned once in a million.
constexpr double kAligned = 0.9;
constexpr Index kLeastChannels = 16;
constexpr Index kRowsSampled = 24;

double cosine(std::span<const double> error, std::span<const double> row,
              std::span<const double> origin) {
  double both = 0;
  double errors = 0;
  double rows = 0;
  for (std::size_t d = 0; d < error.size(); ++d) {
    const double x = row[d] - (origin.empty() ? 0 : origin[d]);
    both += error[d] * x;
    errors += error[d] * error[d];
    rows += x * x;
  }
  return std::abs(both) / std::sqrt(errors * rows);
}

std::string diagonal_text(Index offset) {
  if (offset == 0) return "the key on the diagonal";
  return fmt::format("the key {} {} the diagonal", std::abs(offset),
                     offset > 0 ? "after" : "before");
}

}  // namespace

// A wrong weight on key j moves O along V_j - O, and dQ along K_j.
std::optional<std::string> blamed_key(const std::vector<Position>& wrong_rows, const Problem& p,
                                      const Inputs& inputs, Operand output, const Tensor& truth,
                                      const Tensor& got) {
  const bool of_o = output == Operand::o;
  if (p.is_merge() || p.dropout > 0 || !inputs[Operand::v]) return {};
  if ((!of_o && output != Operand::dq) || truth.shape().columns < kLeastChannels) return {};
  std::map<std::string, Index> votes;
  const Index sampled = std::min(std::ssize(wrong_rows), kRowsSampled);
  for (Index n = 0; n < sampled; ++n) {
    const auto [b, h, i, unused] = wrong_rows[n * std::ssize(wrong_rows) / sampled];
    const auto true_row = truth.row(b, h, i);
    std::vector<double> error(true_row.size());
    std::ranges::transform(got.row(b, h, i), true_row, error.begin(), std::minus{});

    const Sequence sequence = p.sequence_of(b, i);
    const Range& keys = sequence.keys;
    for (Index j = keys.begin; j < keys.end; ++j) {
      const auto key = (of_o ? inputs[Operand::v] : inputs[Operand::k]).row(b, p.kv_head(h), j);
      if (!(cosine(error, key, of_o ? true_row : true_row.first(0)) >= kAligned)) continue;
      ++votes[j + 1 == keys.end ? "the last key" : fmt::format("key {}", j - keys.begin)];
      ++votes[diagonal_text(j - p.diagonal(sequence, i))];
    }
  }
  // With few rows, or with keys that are alike, several descriptions fit.
  std::erase_if(votes, [&](const auto& entry) { return 3 * entry.second < 2 * sampled; });
  if (votes.size() != 1) return std::nullopt;
  return "the weight of " + votes.begin()->first;
}

}  // namespace attncheck
