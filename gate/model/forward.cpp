// The model's forward pass: online softmax over each split, and then the merge.

#include <numbers>

#include "gate/model/head.hpp"

namespace attncheck {
namespace model {
namespace {

/// The result of a tile of queries over some of the keys.
struct Partial {
  Tile o;
  Column lse;  // in the head's unit
};

class OnlineSoftmax {
 public:
  OnlineSoftmax(const Head& head, const Range& rows, bool with_sink)
      : h_(head),
        rows_(rows),
        m_(Column::Constant(rows.size(), first_maximum())),
        l_(Column::Zero(rows.size())),
        o_(Tile::Zero(rows.size(), head.v.cols())) {
    if (!with_sink || head.sink == -kInf) return;
    m_ = head.sink;
    l_ = 1;
  }

  void step(const Range& tile) {
    Tile p = h_.scores(rows_, tile).s;
    Column rescale = exponentiate(p);
    const Column earlier = l_ * rescale;
    const bool sums_rounded = h_.method.uses_rounded_p && !h_.method.normalises_first;
    if (sums_rounded) p = h_.as_operand(p, Fault::truncated_p);
    const Tile kept = h_.kept(rows_, tile);
    if (kept.size() > 0 && h_.is(Fault::dropout_in_sum)) p *= kept;
    l_ = earlier + p.rowwise().sum();
    if (kept.size() > 0) p *= kept;
    if (h_.is(Fault::narrow_sum)) l_ = narrowed(l_);

    if (h_.method.normalises_first) {
      p.colwise() *= reciprocal(l_);
      rescale = earlier * reciprocal(l_);
    }
    if (h_.method.half_accumulators) rescale = narrowed(rescale);
    ++steps_;
    const bool skips =
        h_.is(Fault::no_rescale) || (h_.is(Fault::one_rescale_skipped) && steps_ == 2);
    if (!skips) o_.colwise() *= rescale;
    if (h_.method.half_accumulators) narrow(h_.type, o_);
    multiply_add(h_.method, o_, h_.as_operand(std::move(p), Fault::truncated_p),
                 h_.values(rows_, tile));
    if (h_.is(Fault::narrow_o)) narrow(h_.type, o_);
  }

  Partial finish() && {
    if (h_.is(Fault::epsilon_in_sum)) l_ = (l_ > 0).select(l_ + 1e-6F, l_);
    if (!h_.method.normalises_first) o_.colwise() *= reciprocal(l_);
    return {std::move(o_), m_ + l_.unaryExpr([&](float l) { return h_.log(l); })};
  }

 private:
  [[nodiscard]] float first_maximum() const {
    if (h_.is(Fault::max_starts_at_zero) || h_.is(Fault::no_max)) return 0;
    if (h_.is(Fault::finite_max_and_mask)) return h_.masked_score();
    return h_.is(Fault::max_starts_finite) ? -5e4F * h_.unit : -kInf;
  }

  [[nodiscard]] Column narrowed(const Column& x) const {
    return x.unaryExpr([&](float value) { return narrow(h_.type, value); });
  }

  /// 1 / l, so that a row with no key gives 0.
  static Column reciprocal(const Column& l) { return (l == 0).select(0, l.inverse()); }

  /// Turns scores into weights. Returns what brings the earlier ones to the new maximum.
  Column exponentiate(Tile& s) {
    Column rescale(s.rows());
    for (Index r = 0; r < s.rows(); ++r) {
      const float old = m_[r];
      const float top = s.row(r).maxCoeff();
      if (top > old + h_.method.lag && !h_.is(Fault::no_max)) m_[r] = top;
      const float shift = m_[r] == -kInf && !h_.is(Fault::inf_minus_inf) ? 0 : m_[r];
      rescale[r] = h_.exp(old - shift);
      h_.to_weights(row_of(s, r), shift);
    }
    return rescale;
  }

  const Head& h_;
  Range rows_;
  Column m_;
  Column l_;
  Tile o_;
  int steps_ = 0;
};

Partial merge(const Head& h, std::vector<Partial> parts) {
  if (parts.size() == 1) return std::move(parts.front());
  if (h.is(Fault::leftover_splits_dropped) && parts.size() > 32) {
    parts.resize(parts.size() / 32 * 32);
  }
  Column top = parts.front().lse;
  for (const Partial& part : parts) top = top.max(part.lse);
  if (h.is(Fault::merge_no_max)) top.setZero();
  if (h.is(Fault::sink_outside_max) && h.sink > -kInf) {
    top = parts.front().lse;
    for (const Partial& part : std::span(parts).first(parts.size() - 1)) top = top.max(part.lse);
  }
  if (!h.is(Fault::empty_splits_nan)) top = (top == -kInf).select(0, top);

  Tile o = Tile::Zero(top.size(), h.v.cols());
  Column sum = Column::Zero(top.size());
  Column shares = sum;
  for (Partial& part : parts) {
    if (h.method.narrow_partials) narrow(h.type, part.o);
    const float unit = h.is(Fault::merge_in_base_2) ? std::numbers::ln2_v<float> : 1;
    Column weight = (part.lse - top).unaryExpr([&](float x) { return h.exp(unit * x); });
    sum += weight;
    if (h.is(Fault::splits_averaged)) weight = (part.lse > -kInf).cast<float>();
    shares += weight;
    o += part.o.colwise() * weight;
  }
  o.colwise() /= (shares == 0).select(1, shares);
  return {std::move(o), top + sum.unaryExpr([&](float l) { return h.log(l); })};
}

Partial attend(const Head& h, const Range& rows) {
  const bool in_each = h.is(Fault::sink_in_each_split);
  const bool at_first = h.method.sink_first && !h.is(Fault::sink_outside_max);
  std::vector<Partial> parts;
  for (const Range& part : h.parts()) {
    OnlineSoftmax softmax(h, rows, in_each || (at_first && parts.empty()));
    for (const Range& tile : h.key_tiles(part)) {
      if (h.meets(rows, tile)) softmax.step(tile);
    }
    parts.push_back(std::move(softmax).finish());
  }
  if (h.sink > -kInf && !in_each && !at_first) {
    parts.push_back({Tile::Zero(rows.size(), h.v.cols()), Column::Constant(rows.size(), h.sink)});
  }
  return merge(h, std::move(parts));
}

/// The faults that leave some of O as it was before the call.
void leave_unwritten(const Head& h, Tile& o) {
  if (h.is(Fault::stale_row) && h.queries > 1) o.row(h.queries - 1) = o.row(h.queries - 2);
  if (h.is(Fault::empty_sequence_stale) && h.keys == 0) o = h.call.unknown(0.25);
  if (h.is(Fault::o_channels_from_d) && o.cols() > h.q.cols()) {
    o.rightCols(o.cols() - h.q.cols()) = h.call.unknown(0);
  }
}

void forward_head(const Head& h, Outputs& outputs) {
  Tile o = Tile::Zero(h.queries, h.v.cols());
  Column lse = Column::Zero(h.queries);
  for (const Range& rows : h.row_tiles()) {
    const Partial whole = attend(h, rows);
    o.middleRows(rows.begin, rows.size()) = whole.o;
    lse.segment(rows.begin, rows.size()) = whole.lse / h.unit;
  }
  o *= h.dropout_gain();
  if (h.method.descales_last && h.v_descale != 0) {
    o /= h.v_descale;
    narrow(h.type, o);
    o *= h.v_descale;
  }
  leave_unwritten(h, o);
  if (h.is(Fault::sink_not_in_lse)) lse += (1 - (h.sink / h.unit - lse).exp()).log();
  if (h.is(Fault::empty_sequence_stale) && h.keys == 0 && h.call.model.marks_unknown) lse = NAN;

  for (Index i = 0; i < h.queries; ++i) {
    if (h.is(Fault::empty_row_nan) && lse[i] == -kInf) o.row(i) = NAN;
    outputs[Operand::lse][{h.origin.batch, h.origin.head, h.origin.row + i}] =
        h.is(Fault::narrow_lse) ? narrow(h.type, lse[i]) : lse[i];
  }
  if (h.method.delta != Delta::wide_o) h.call.finish(o);
  h.call.store(o, outputs[Operand::o], h.origin);
}

void overrun_empty_sequences(const ModelPass& call, Index batch, Index head, Tensor& o) {
  for (const Sequence& sequence : call.sequences(batch)) {
    if (!sequence.keys.empty()) continue;
    const Index first = sequence.queries.begin;
    const Index rows =
        std::min(round_up(sequence.queries.size(), call.method.rows), call.problem.queries - first);
    call.store(Tile::Zero(rows, o.shape().columns), o, {batch, head, first});
  }
}

}  // namespace
}  // namespace model

void Model::forward(const Problem& problem, const Inputs& inputs, Outputs& outputs,
                    const std::optional<Focus>& focus) const {
  const model::ModelPass call{*this, problem, inputs, Pass::forward, focus};
  std::ranges::fill(outputs[Operand::lse].values(),
                    -HUGE_VAL);  // for the spare rows of a packed batch
  call.for_each_kv_head([&](Index batch, Index kv_head) {
    for (const Index head : call.heads_of(kv_head)) {
      for (const Sequence& sequence : call.sequences(batch)) {
        if (call.needs(sequence.queries, false)) {
          model::forward_head({call, batch, head, sequence}, outputs);
        }
      }
      if (call.is(Fault::zero_fill_overruns)) {
        model::overrun_empty_sequences(call, batch, head, outputs[Operand::o]);
      }
    }
  });
}

}  // namespace attncheck
