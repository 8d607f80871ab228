#include "gate/judge/keep_mask.hpp"

#include <fmt/format.h>

namespace attncheck {
namespace {

// FlashAttention-2 compares a random byte with the rate, which can be off by this much.
constexpr double kRateStep = 1.0 / 256;

// By Chernoff's bound, n independent draws are as far off as n KL(seen, p) > 32 once in e^32 times.
// A mask gets some hundreds of tests, so a right one fails about once in 10^11 cases.
constexpr double kLeastSurprise = 32;

// A counter that wraps, or is shared by the threads of a fragment, repeats after a power of two.
constexpr std::array<Index, 10> kLags{1, 2, 3, 4, 8, 16, 32, 64, 128, 256};

// The pairs of heads that are compared grow as the square of this.
constexpr Index kMostHeads = 32;

struct Tally {
  Index draws = 0;
  Index dropped = 0;

  [[nodiscard]] double rate() const { return double(dropped) / double(draws); }

  [[nodiscard]] bool contradicts(double asked) const {
    if (draws == 0) return false;
    const double p = std::clamp(rate(), asked - kRateStep, asked + kRateStep);
    const auto term = [](double seen, double due) {
      return seen == 0 ? 0 : seen * std::log(seen / due);
    };
    return double(draws) * (term(rate(), p) + term(1 - rate(), 1 - p)) > kLeastSurprise;
  }
};

/// The draws of one head of one sequence: 1 for kept, 0 for dropped and -1 where no key is visible.
struct Draws {
  Index sequence;
  Index head;
  BasicTensor<std::int8_t> values;

  [[nodiscard]] int at(Index row, Index key) const {
    const Shape& shape = values.shape();
    return row < shape.rows && 0 <= key && key < shape.columns ? values[{0, 0, row, key}] : -1;
  }
};

std::vector<Draws> draws_of(const Problem& p, const Inputs& inputs) {
  std::vector<Draws> all;
  for (Index s = 0; s < p.sequences(); ++s) {
    const Index b = p.packed() ? 0 : s;
    const Range rows =
        p.packed() ? Range{p.cu_seqlens_q[s], p.cu_seqlens_q[s + 1]} : Range{0, p.queries};
    const Range keys = p.keys_of(s);
    for (Index h = 0; h < p.heads; ++h) {
      Draws& draws = all.emplace_back(
          Draws{s, h, BasicTensor<std::int8_t>({1, 1, rows.size(), keys.size()}, -1)});
      for (Index i = rows.begin; i < rows.end; ++i) {
        const Range seen = p.visible_keys({b, h, i});
        for (Position at{b, h, i, seen.begin}; at.column < seen.end; ++at.column) {
          if (inputs.hides(at)) continue;
          draws.values[{0, 0, i - rows.begin, at.column - keys.begin}] =
              std::int8_t(inputs[Operand::keep].broadcast(at));
        }
      }
    }
  }
  return all;
}

/// Counts the draws of `b` that lie so far on from a weight that `a` dropped. If the two are
/// independent, those are dropped at the same rate as any.
void count_after_drops(const Draws& a, const Draws& b, Index rows, Index keys, Tally& tally) {
  for_each_position(a.values.shape(), [&](const Position& at) {
    const int other = a.values[at] == 0 ? b.at(at.row + rows, at.column + keys) : -1;
    tally.draws += Index(other >= 0);
    tally.dropped += Index(other == 0);
  });
}

class KeepMaskTest {
 public:
  KeepMaskTest(const Problem& problem, const Inputs& inputs)
      : rate_(problem.dropout), heads_(draws_of(problem, inputs)) {}

  std::optional<KeepMaskFault> run() && {
    test_rates();
    test_heads();
    for (const Index lag : kLags) {
      test_lag(Fault::dropout_same_rows, lag, 0);
      test_lag(Fault::dropout_same_keys, 0, lag);
    }
    // A counter that is the sum or the difference of the row and the key.
    for (const Index keys : {1, -1}) test_lag(Fault::dropout_same_rows, 1, keys);
    return std::move(found_);
  }

 private:
  void test(Fault fault, const Tally& tally, const std::string& where) {
    if (found_ || !tally.contradicts(rate_)) return;
    found_ = {fault,
              {Check::dropout, "", tally.draws,
               fmt::format("{:.3g}% of {} weights are dropped{}, and {:.3g}% were asked for",
                           100 * tally.rate(), tally.draws, where, 100 * rate_)}};
  }

  static std::string name(const Draws& draws) {
    return fmt::format("head {} of sequence {}", draws.head, draws.sequence);
  }

  void test_rates() {
    std::vector<Tally> tallies;
    Tally total;
    for (const Draws& draws : heads_) {
      const auto values = draws.values.values();
      const Tally& tally = tallies.emplace_back(Tally{
          std::ssize(values) - std::ranges::count(values, -1), std::ranges::count(values, 0)});
      total = {total.draws + tally.draws, total.dropped + tally.dropped};
    }
    test(Fault::dropout_rate, total, "");
    for (std::size_t n = 0; n < heads_.size(); ++n) {
      test(Fault::dropout_rate, tallies[n], " in " + name(heads_[n]));
    }
  }

  void test_heads() {
    for (Index second = 1; second < std::min(std::ssize(heads_), kMostHeads); ++second) {
      const Draws& b = heads_[second];
      for (const Draws& a : std::span(heads_).first(second)) {
        Tally tally;
        count_after_drops(a, b, 0, 0, tally);
        test(a.sequence == b.sequence ? Fault::dropout_same_heads : Fault::dropout_same_sequences,
             tally, fmt::format(" in {} where {} drops them", name(b), name(a)));
      }
    }
  }

  void test_lag(Fault fault, Index rows, Index keys) {
    Tally tally;
    for (const Draws& draws : heads_) count_after_drops(draws, draws, rows, keys, tally);
    test(fault, tally, fmt::format(" {} rows and {} keys on from a dropped one", rows, keys));
  }

  double rate_;
  std::vector<Draws> heads_;
  std::optional<KeepMaskFault> found_;
};

}  // namespace

bool drops_any(const Problem& problem, const Inputs& inputs) {
  return std::ranges::any_of(draws_of(problem, inputs), [](const Draws& draws) {
    return std::ranges::count(draws.values.values(), 0) > 0;
  });
}

std::optional<KeepMaskFault> test_keep_mask(const Problem& problem, const Inputs& inputs) {
  return KeepMaskTest(problem, inputs).run();
}

}  // namespace attncheck
