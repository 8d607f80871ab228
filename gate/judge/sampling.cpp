#include "gate/judge/sampling.hpp"

#include <fmt/ranges.h>

#include <set>

#include "cases/random.hpp"
#include "gate/judge/judge.hpp"
#include "oracle/sample.hpp"

namespace attncheck {
namespace {

constexpr std::array<Index, 5> kTileSizes{16, 32, 64, 128, 256};

bool cannot_be_right(Operand output, double x) {
  return output == Operand::o ? !std::isfinite(x) : std::isnan(x);
}

/// A gradient may overflow rightly, and LSE is infinite in a row whose keys are all hidden. Only
/// the truth would tell.
bool is_in_doubt(const Problem& p, const Usage& usage, const Conventions& conventions,
                 Operand output, const Tensor& got) {
  bool found = false;
  for_each_judged_row(p, output, conventions, [&](Index b, Index h, Index i) {
    if (output == Operand::lse && usage.of(output)[{b, h, i}] == 0) return;
    found = found || std::ranges::any_of(got.row(b, h, i), [](double x) { return std::isinf(x); });
  });
  return found;
}

void find_nan(const Problem& p, const Conventions& conventions, Operand output, const Tensor& got,
              std::vector<Finding>& findings) {
  Index count = 0;
  Index all = 0;
  Position first;
  for_each_judged_row(p, output, conventions, [&](Index b, Index h, Index i) {
    for (Position at{b, h, i}; at.column < got.shape().columns; ++at.column, ++all) {
      if (cannot_be_right(output, got[at]) && count++ == 0) first = at;
    }
  });
  if (count == 0) return;
  findings.push_back({Check::finite, std::string(symbol_of(output)), count,
                      fmt::format("{} of all {} elements not finite; first at {}", count, all,
                                  position_text(first))});
}

void note_key_gradients(const Outputs& outputs, CaseResult& result) {
  std::vector<std::string_view> symbols;
  for (const Operand output : kOutputs) {
    if (outputs[output] && sums_over_queries(output)) symbols.push_back(symbol_of(output));
  }
  if (symbols.empty()) return;
  result.notes.push_back(fmt::format("{} {} not judged, since that takes every row",
                                     fmt::join(symbols, " and "),
                                     symbols.size() == 1 ? "was" : "were"));
}

}  // namespace

std::vector<Index> choose_rows(const Problem& problem, Index count, std::uint64_t seed) {
  const Index length = problem.used_queries();
  std::set<Index> rows;
  const auto add_edge = [&](Index edge, Index most) {
    for (const Index row : {edge - 1, edge}) {
      if (0 <= row && row < length && std::ssize(rows) < most) rows.insert(row);
    }
  };
  add_edge(0, count);
  add_edge(length, count);
  for (const Index size : kTileSizes) {
    add_edge(size, count);
    add_edge((length - 1) / size * size, count);
  }
  for (const Index offset : problem.cu_seqlens_q) add_edge(offset, count * 3 / 4);

  Random random(seed, "rows");
  for (Index n = 0; n < count / 4; ++n) {
    const Index size = kTileSizes.at(n % kTileSizes.size());
    add_edge(random.below(length) / size * size, count);
  }
  while (std::ssize(rows) < std::min(count, length)) rows.insert(random.below(length));
  return {rows.begin(), rows.end()};
}

std::optional<Problem> choose_sample(const Problem& problem, Index count, std::uint64_t seed) {
  if (count == 0 || count >= problem.used_queries()) return std::nullopt;
  return sample_of(problem, choose_rows(problem, count, seed));
}

Outputs take_sample(const Problem& whole, const Problem& sample, const Conventions& conventions,
                    const Outputs& outputs, std::vector<Finding>& findings) {
  Outputs some;
  for (const Operand output : kOutputs) {
    const Tensor& got = outputs[output];
    if (!got) continue;
    find_nan(whole, conventions, output, got, findings);
    if (!sums_over_queries(output)) some[output] = sample_of(got, sample);
  }
  return some;
}

void qualify_sampled(const Problem& whole, const Usage& usage, const Conventions& conventions,
                     const Outputs& outputs, CaseResult& result) {
  note_key_gradients(outputs, result);
  for (const Operand output : kOutputs) {
    const Tensor& got = outputs[output];
    if (!got || result.verdict != Verdict::pass ||
        !is_in_doubt(whole, usage, conventions, output, got)) {
      continue;
    }
    result.verdict = Verdict::undecided;
    result.reason = Reason::no_bound;
    result.detail =
        fmt::format("{} holds an infinity, which a sample of rows cannot judge; leave out --rows",
                    symbol_of(output));
  }
}

}  // namespace attncheck
