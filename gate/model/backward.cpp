// The model's backward pass: each tile of keys meets every tile of queries that sees it, and P is
// recomputed from LSE.

#include "gate/model/head.hpp"

namespace attncheck {
namespace model {
namespace {

// Past this, the rounding of the scores could take P far above 1, and on to infinity.
constexpr float kHugeLse = 1024;

struct KeyGradients {
  Tile dk;
  Tile dv;
};

class HeadGradients {
 public:
  HeadGradients(const Head& head, const Outputs& forward)
      : h_(head),
        d_o_(head.call.load(head.call.inputs[Operand::d_o], head.origin, head.queries)),
        v_transposed_(head.v.transpose()),
        row_tiles_(head.row_tiles()),
        lse_(head.queries),
        delta_((d_o_ * head.call.load(forward[Operand::o], head.origin, head.queries))
                   .rowwise()
                   .sum()),
        dq_(Tile::Zero(head.queries, head.q.cols())),
        of_keys_{Tile::Zero(head.keys, head.k.cols()), Tile::Zero(head.keys, head.v.cols())} {
    for (Index i = 0; i < h_.queries; ++i) {
      const auto lse =
          float(forward[Operand::lse][{h_.origin.batch, h_.origin.head, h_.origin.row + i}]);
      lse_[i] = h_.unit * (h_.is(Fault::narrow_lse) ? narrow(h_.type, lse) : lse);
      if (h_.is(Fault::narrow_delta)) delta_[i] = narrow(h_.type, delta_[i]);
    }
  }

  /// Stores dQ, and returns dK and dV before their last rounding.
  KeyGradients run(Index first_key, Tensor& dq) && {
    const bool own_delta = h_.is(Fault::split_own_delta) && h_.method.splits > 1;
    for (const Range& part : own_delta ? h_.parts() : std::vector<Range>{{0, h_.keys}}) {
      if (own_delta || h_.method.delta == Delta::weights) take_delta_from_weights(part);
      for (const Range& tile : h_.key_tiles(part)) {
        if (h_.call.needs({first_key + tile.begin, first_key + tile.end}, true)) visit(tile);
      }
    }
    const float late = h_.method.scales_ds_first ? 1 : h_.scale;
    if (!h_.is(Fault::dq_unscaled)) dq_ *= late;
    if (!h_.is(Fault::dk_unscaled)) of_keys_.dk *= late;
    h_.call.finish(dq_);
    h_.call.store(dq_, dq, h_.origin);
    return std::move(of_keys_);
  }

 private:
  struct Recomputed {
    Column sum;  // of P, before any rounding
    Tile p;
    Tile rounded_p;
    Tile dp;
    Tile slope;
  };

  [[nodiscard]] Recomputed recompute(const Range& rows, const Range& tile) const {
    auto [p, slope] = h_.scores(rows, tile);
    for (Index r = 0; r < rows.size(); ++r) {
      const float lse = lse_[rows.begin + r];
      if (std::abs(lse) > kHugeLse) p.row(r) = p.row(r).min(lse);
      h_.to_weights(row_of(p, r), lse == -kInf ? 0 : lse);
    }
    Column sum = p.rowwise().sum();
    Tile rounded_p = h_.as_operand(p, Fault::truncated_p);
    if (h_.method.uses_rounded_p) p = rounded_p;
    Tile dp = product(h_.method, d_o_.middleRows(rows.begin, rows.size()),
                      v_transposed_.middleCols(tile.begin, tile.size()));
    if (h_.method.narrow_products) narrow(h_.type, dp);
    return {std::move(sum), std::move(p), std::move(rounded_p), std::move(dp), std::move(slope)};
  }

  void take_delta_from_weights(const Range& part) {
    for (const Range& rows : row_tiles_) {
      Column delta = Column::Zero(rows.size());
      Column sum = delta;
      for (const Range& tile : h_.key_tiles(part)) {
        if (!h_.meets(rows, tile)) continue;
        const Recomputed t = recompute(rows, tile);
        delta += (t.p * t.dp).rowwise().sum();
        sum += t.sum;
      }
      delta_.segment(rows.begin, rows.size()) = delta / (sum == 0).select(1, sum);
    }
  }

  void visit(const Range& tile) {
    bool seen = false;
    for (const Range& rows : row_tiles_) {
      if (!h_.meets(rows, tile)) continue;
      seen = true;
      add(rows, tile);
    }
    if (seen || !h_.is(Fault::unseen_keys_unwritten)) return;
    of_keys_.dk.middleRows(tile.begin, tile.size()) = NAN;
    of_keys_.dv.middleRows(tile.begin, tile.size()) = NAN;
  }

  void add(const Range& rows, const Range& tile) {
    const Method& method = h_.method;
    const auto of_rows = [&](auto& all) { return all.middleRows(rows.begin, rows.size()); };
    const auto of_tile = [&](auto& all) { return all.middleRows(tile.begin, tile.size()); };

    const Recomputed t = recompute(rows, tile);
    Tile ds = t.p * (t.dp.colwise() - of_rows(delta_));
    if (t.slope.size() > 0 && !h_.is(Fault::cap_not_differentiated)) ds *= t.slope;
    if (method.scales_ds_first) ds *= h_.scale;
    ds = h_.as_operand(std::move(ds), Fault::truncated_ds);

    multiply_add(method, of_tile(of_keys_.dv), Tile(t.rounded_p.transpose()), of_rows(d_o_));
    if (!h_.is(Fault::dk_misses_last_tile) || rows.end < h_.queries) {
      multiply_add(method, of_tile(of_keys_.dk), Tile(ds.transpose()), of_rows(h_.q));
    }
    if (!h_.is(Fault::dq_update_lost) || tile.begin != method.keys) {
      multiply_add(method, of_rows(dq_), ds, of_tile(h_.k));
    }
    if (method.narrow_gradients || h_.is(Fault::narrow_dq)) narrow(h_.type, of_rows(dq_));
    if (method.narrow_gradients) {
      narrow(h_.type, of_tile(of_keys_.dk));
      narrow(h_.type, of_tile(of_keys_.dv));
    }
  }

  const Head& h_;
  Tile d_o_;
  Tile v_transposed_;
  std::vector<Range> row_tiles_;
  Column lse_;  // in the head's unit
  Column delta_;
  Tile dq_;
  KeyGradients of_keys_;
};

void backward_group(const ModelPass& call, Index batch, Index kv_head, const Sequence& sequence,
                    Outputs& outputs) {
  const Index keys = sequence.keys.size();
  KeyGradients total{Tile::Zero(keys, call.problem.head_size),
                     Tile::Zero(keys, call.problem.value_size)};
  for (const Index index : call.heads_of(kv_head)) {
    const Head head(call, batch, index, sequence);
    KeyGradients share =
        HeadGradients(head, outputs).run(sequence.keys.begin, outputs[Operand::dq]);
    for (const auto part : {&KeyGradients::dk, &KeyGradients::dv}) {
      if (head.method.rounds_each_head) narrow(head.type, share.*part);
      if (call.is(Fault::group_not_summed)) (total.*part).setZero();
      total.*part += (share.*part).topRows(keys);
    }
  }
  call.finish(total.dk);
  call.finish(total.dv);
  call.store(total.dk, outputs[Operand::dk], {batch, kv_head, sequence.keys.begin});
  call.store(total.dv, outputs[Operand::dv], {batch, kv_head, sequence.keys.begin});
}

}  // namespace
}  // namespace model

void Model::backward(const Problem& problem, const Inputs& inputs, Outputs& outputs,
                     const std::optional<Focus>& focus) const {
  const model::ModelPass call{*this, problem, inputs, Pass::backward, focus};
  call.for_each_kv_head([&](Index batch, Index kv_head) {
    for (const Sequence& sequence : call.sequences(batch)) {
      if (call.needs(sequence.queries, false) && call.needs(sequence.keys, true)) {
        model::backward_group(call, batch, kv_head, sequence, outputs);
      }
    }
  });
}

}  // namespace attncheck
