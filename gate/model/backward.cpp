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
  HeadGradients(const Head& head, Outputs& forward)
      : h_(head),
        outputs_(forward),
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

  /// Stores dQ, adds to dBias and dSinks, and returns dK and dV before their last rounding.
  KeyGradients run(Index first_key) && {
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
    h_.call.store(dq_, outputs_[Operand::dq], h_.origin);
    of_keys_.dv *= h_.dropout_gain();
    const auto overflows = [&](float lse) { return lse > -kInf && h_.exp(-lse) == kInf; };
    if (h_.is(Fault::padding_overflows_dv) && std::ranges::any_of(lse_, overflows)) {
      of_keys_.dv = NAN;
    }
    if (outputs_[Operand::dsinks]) add_to_dsinks();
    return std::move(of_keys_);
  }

 private:
  struct Recomputed {
    Column sum;  // of P, before any rounding
    Tile p;
    Tile rounded_p;
    Tile dp;
    Tile slope;
    Tile kept;  // by dropout, which dP has had already; empty without it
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
    Tile kept = h_.kept(rows, tile);
    if (kept.size() > 0 && !h_.is(Fault::dropped_p_in_ds)) dp *= kept * h_.dropout_gain();
    return {std::move(sum), std::move(p),     std::move(rounded_p),
            std::move(dp),  std::move(slope), std::move(kept)};
  }

  [[nodiscard]] Column sink_weights() const {
    if (h_.sink == -kInf) return Column::Zero(h_.queries);
    return lse_.unaryExpr([&](float lse) { return h_.exp(h_.sink - lse); });
  }

  void add_to_dsinks() {
    double& sum = outputs_[Operand::dsinks][{0, h_.origin.head}];
    sum = (h_.is(Fault::dsinks_not_summed) ? 0 : float(sum)) - (sink_weights() * delta_).sum();
  }

  void add_to_dbias(const Range& rows, const Range& tile, const Tile& ds) {
    Tensor& dbias = outputs_[Operand::dbias];
    for (Index i = rows.begin; i < rows.end; ++i) {
      for (Index j = tile.begin; j < tile.end && h_.pair(i, j).column < h_.call.problem.keys; ++j) {
        double& sum = dbias.broadcast(h_.pair(i, j));
        sum = (h_.is(Fault::dbias_not_summed) ? 0 : float(sum)) +
              ds(i - rows.begin, j - tile.begin) * (h_.is(Fault::dbias_scaled) ? h_.scale : 1);
      }
    }
  }

  void take_delta_from_weights(const Range& part) {
    const Column sinks = sink_weights();
    for (const Range& rows : row_tiles_) {
      Column delta = Column::Zero(rows.size());
      Column sum = sinks.segment(rows.begin, rows.size());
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

    Recomputed t = recompute(rows, tile);
    Tile ds = t.p * (t.dp.colwise() - of_rows(delta_));
    if (t.kept.size() > 0) {
      t.rounded_p *= t.kept;
      if (h_.is(Fault::dropped_p_in_ds)) ds *= t.kept * h_.dropout_gain();
    }
    if (outputs_[Operand::dbias]) {
      add_to_dbias(rows, tile,
                   method.rounds_each_head ? h_.as_operand(ds, Fault::truncated_ds) : ds);
    }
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
  Outputs& outputs_;
  Tile d_o_;
  Tile v_transposed_;
  std::vector<Range> row_tiles_;
  Column lse_;  // in the head's unit
  Column delta_;
  Tile dq_;
  KeyGradients of_keys_;
};

/// Each half of dV is stored in whole chunks of 32 channels, as dK's is, and the rest is lost.
/// Which channels such a mistake hits depends on the kernel, but its first ones are right.
void misplace_channels(const ModelPass& call, Tile& dv) {
  constexpr Index kChunk = 32;
  const Index half = dv.cols() / 2;
  if (call.model.marks_unknown) {
    dv.rightCols(std::max<Index>(dv.cols() - kChunk / 2, 0)) = NAN;
    return;
  }
  for (const Index end : {half, 2 * half}) dv.middleCols(end - half % kChunk, half % kChunk) = 0;
}

void backward_group(const ModelPass& call, Index batch, Index kv_head, const Sequence& sequence,
                    Outputs& outputs) {
  const Index keys = sequence.keys.size();
  const auto zeros = [&] {
    return KeyGradients{Tile::Zero(keys, call.problem.head_size),
                        Tile::Zero(keys, call.problem.value_size)};
  };
  std::optional<KeyGradients> sum;  // takes no memory while the first head does
  for (const Index index : call.heads_of(kv_head)) {
    const Head head(call, batch, index, sequence);
    KeyGradients share = HeadGradients(head, outputs).run(sequence.keys.begin);
    if (!sum || call.is(Fault::group_not_summed)) sum = zeros();
    for (const auto part : {&KeyGradients::dk, &KeyGradients::dv}) {
      if (head.method.rounds_each_head) narrow(head.type, share.*part);
      (*sum).*part += (share.*part).topRows(keys);
    }
  }
  KeyGradients total = sum ? std::move(*sum) : zeros();
  if (call.is(Fault::dv_channels_from_d) && total.dv.cols() != total.dk.cols()) {
    misplace_channels(call, total.dv);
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
  for (const Operand sum : {Operand::dbias, Operand::dsinks}) {
    std::ranges::fill(outputs[sum].values(), 0);
  }
  call.for_each_kv_head([&](Index batch, Index kv_head) {
    for (const Sequence& sequence : call.sequences(batch)) {
      if (call.needs(sequence.queries, false) && call.needs(sequence.keys, true)) {
        model::backward_group(call, batch, kv_head, sequence, outputs);
      }
    }
  });
  for (double& x : outputs[Operand::dbias].values()) x = round_to(problem.output_type(), x);
}

}  // namespace attncheck
