#include "gate/run/dropout.hpp"

namespace attncheck {
namespace {

/// Leaves every visible key the same score. No operand is taken away, since a kernel may then take
/// another path, and draw another mask.
void level_scores(Inputs& inputs) {
  for (const Operand operand : {Operand::q, Operand::k, Operand::sinks}) {
    std::ranges::fill(inputs[operand].values(), 0);
  }
  for (double& x : inputs[Operand::bias].values()) x = std::isinf(x) ? x : 0;
}

/// The keys of a sequence that one call shows.
Range keys_shown(const Problem& p, Index sequence, Index first) {
  const Range all = p.keys_of(sequence);
  return intersect(all, {all.begin + first, all.begin + first + p.value_size});
}

Tensor one_hot_values(const Problem& p, Index first) {
  Tensor v(p.value_shape());
  for (Index s = 0; s < p.sequences(); ++s) {
    const Range keys = keys_shown(p, s, first);
    for_each_row({1, p.kv_heads, keys.size()}, [&](Index, Index h, Index n) {
      v[{p.packed() ? 0 : s, h, keys.begin + n, n}] = 1;
    });
  }
  return v;
}

void read_weights(const Problem& p, Index first, const Tensor& o, Tensor& keep) {
  for_each_row(p.row_shape(), [&](Index b, Index h, Index i) {
    if (p.is_spare_query(b, i)) return;
    const Range keys = keys_shown(p, p.sequence_of(b, i).index, first);
    for (Index n = 0; n < keys.size(); ++n) {
      keep[{b, h, i, keys.begin + n}] = double(o[{b, h, i, n}] != 0);
    }
  });
}

/// Whether two independent masks agree on all that the first call shows less than once in e^32
/// times.
bool are_enough_to_differ(const Problem& p, const Inputs& inputs) {
  constexpr double kLeastSurprise = 32;
  double draws = 0;
  for_each_position(p.row_shape(), [&](Position at) {
    const Range keys =
        intersect(p.visible_keys(at), keys_shown(p, p.sequence_of(at.batch, at.row).index, 0));
    for (at.column = keys.begin; at.column < keys.end; ++at.column) {
      draws += double(!inputs.hides(at));
    }
  });
  // A kernel that draws a byte may round a rate under 1/256 to none.
  const double rate = std::max(std::min(p.dropout, 1 - p.dropout) - 1.0 / 256, 0.0);
  return -draws * std::log(1 - 2 * rate * (1 - rate)) > kLeastSurprise;
}

}  // namespace

RecoveredMask recover_keep_mask(const Problem& problem, Inputs inputs, const CallWith& call) {
  level_scores(inputs);
  RecoveredMask recovered{Tensor(problem.score_shape(), 1)};
  const auto show = [&](Index first, Tensor& keep, bool other_seed = false) {
    inputs[Operand::v] = one_hot_values(problem, first);
    KernelResult returned = call(inputs, other_seed);
    if (returned.outputs[Operand::o]) {
      read_weights(problem, first, returned.outputs[Operand::o], keep);
    } else {
      recovered.obstacle = std::move(returned);
    }
    return !recovered.obstacle;
  };
  const Index longest = problem.packed() ? longest_sequence(problem.cu_seqlens_k) : problem.keys;
  for (Index first = 0; first < longest; first += problem.value_size) {
    if (!show(first, recovered.keep)) return recovered;
  }
  Tensor again = recovered.keep;
  if (show(0, again) && again != recovered.keep) {
    recovered.obstacle = {.not_run =
                              "two calls with the same seed dropped other weights, so the keep "
                              "mask cannot be recovered"};
  } else if (!recovered.obstacle && show(0, again, true)) {
    recovered.ignores_seed = again == recovered.keep && are_enough_to_differ(problem, inputs);
  }
  return recovered;
}

}  // namespace attncheck
