#include "gate/model/head.hpp"

#include <numbers>

namespace attncheck::model {
namespace {

constexpr Index kNoLimit = Index{1} << 40;
constexpr float kLog2e = std::numbers::log2e_v<float>;
constexpr float kLowestExponent = -87.33F;  // of a normal float32

std::vector<Range> cut(const Range& range, Index length) {
  std::vector<Range> pieces;
  for (Index first = range.begin; first < range.end; first += length) {
    pieces.push_back({first, std::min(first + length, range.end)});
  }
  return pieces;
}

double scale_used(const ModelPass& call) {
  if (call.is(Fault::wrong_scale)) return call.problem.scale * call.model.scale_factor;
  return call.problem.scale * (call.is(Fault::short_log2e) ? 1.44 / std::numbers::log2e : 1);
}

Causal mask_used(const ModelPass& call) {
  const Causal asked = call.problem.causal;
  if (asked == Causal::none && call.is(Fault::always_top_left)) return Causal::top_left;
  if (asked == Causal::none) return call.is(Fault::always_causal) ? Causal::bottom_right : asked;
  if (call.is(Fault::causal_ignored)) return Causal::none;
  if (!call.is(Fault::other_alignment)) return asked;
  return asked == Causal::top_left ? Causal::bottom_right : Causal::top_left;
}

}  // namespace

Head::Head(const ModelPass& call, Index batch, Index head, const Sequence& sequence)
    : call(call),
      method(call.method),
      type(method.working_type(call.problem)),
      origin{batch, head, sequence.queries.begin},
      queries(sequence.queries.size()),
      keys(sequence.keys.size()),
      scale(static_cast<float>(scale_used(call))),
      unit(method.base_2 && !is(Fault::fused_scale) ? kLog2e : 1),
      q(call.load(call.inputs[Operand::q], origin, queries)),
      k(call.load(call.inputs[Operand::k], {batch, call.kv_head(head), sequence.keys.begin}, keys)),
      v(call.load(call.inputs[Operand::v], {batch, call.kv_head(head), sequence.keys.begin}, keys)),
      sink(call.inputs[Operand::sinks] ? unit * float(call.inputs[Operand::sinks][{0, head}])
                                       : -kInf),
      v_descale(call.inputs[Operand::v_descale]
                    ? float(call.inputs[Operand::v_descale][{sequence.index, call.kv_head(head)}])
                    : 1),
      real_keys_(keys),
      first_key_(sequence.keys.begin) {
  const std::vector<double>& slopes = call.problem.alibi_slopes;
  if (!slopes.empty()) {
    const Index index = is(Fault::first_sequence_slopes) ? 0 : sequence.index;
    alibi_slope_ = float(slopes[(index * call.problem.heads + head) % std::ssize(slopes)]);
  }
  set_mask();
  prepare_operands();
}

void Head::set_mask() {
  const auto off_by_one = [&](Fault more, Fault fewer) { return Index(is(more)) - is(fewer); };
  const Causal causal = mask_used(call);
  const auto [left, right] = call.problem.window;
  const bool from_capacity = is(Fault::diagonal_from_capacity) && !call.problem.packed();
  shift_ = causal == Causal::top_left ? 0 : (from_capacity ? call.problem.keys : keys) - queries;

  lower_ = -kNoLimit;
  if (left >= 0) {
    lower_ = shift_ - left - off_by_one(Fault::window_one_more, Fault::window_one_fewer);
  }
  upper_ = kNoLimit;
  if (causal != Causal::none) {
    upper_ = shift_ + off_by_one(Fault::causal_one_more, Fault::causal_one_fewer);
  } else if (right >= 0) {
    upper_ =
        shift_ + right + off_by_one(Fault::window_right_one_more, Fault::window_right_one_fewer);
  }
  if (is(Fault::window_clamped) && left >= 0) upper_ = std::min(upper_, shift_ + keys);
}

void Head::prepare_operands() {
  const bool padded = call.pass == Pass::forward
                          ? is(Fault::tail_scored_zero) || is(Fault::nan_past_the_end) ||
                                is(Fault::finite_max_and_mask)
                          : is(Fault::tail_unmasked_backward);
  if (padded && method.keys != kWholeRow) {
    keys = round_up(keys, method.keys);
    k.conservativeResizeLike(Tile::Zero(keys, k.cols()));
    v.conservativeResizeLike(Tile::Constant(keys, v.cols(), is(Fault::nan_past_the_end) ? NAN : 0));
  }

  if (method.dequantises) {
    for (Tile* operand : {&q, &k, &v}) narrow(type, *operand);
  }
  if (call.problem.has_wide_q() && method.prescale != Prescale::q) narrow(type, q);
  score_q_ = q;
  score_k_transposed_ = k.transpose();
  late_factor_ = call.problem.softcap > 0 ? scale / float(call.problem.softcap) : scale * unit;
  if (method.prescale == Prescale::none) return;

  const bool of_k = method.prescale == Prescale::k ||
                    (method.prescale == Prescale::q_then_k && call.pass == Pass::backward);
  Tile& operand = of_k ? score_k_transposed_ : score_q_;
  const float root = method.prescale == Prescale::both ? std::sqrt(std::abs(scale * unit)) : 1;
  if (method.prescale == Prescale::both) narrow(type, score_k_transposed_ *= root);
  narrow(type, operand *= root > 0 ? scale * unit / root : 0);
  late_factor_ = call.problem.softcap > 0 ? 1 / (unit * float(call.problem.softcap)) : 1;
}

std::vector<Range> Head::row_tiles() const {
  const Index end = is(Fault::tail_rows_skipped) ? queries / method.rows * method.rows : queries;
  std::vector<Range> tiles = cut({0, end}, method.rows);
  std::erase_if(tiles, [&](const Range& rows) {
    return !call.needs({origin.row + rows.begin, origin.row + rows.end}, false);
  });
  return tiles;
}

// Whole tiles, unless the parts are shorter than one. The last ones may be empty.
std::vector<Range> Head::parts() const {
  if (call.problem.is_merge()) return cut({0, keys}, 1);
  Index length = ceil_div(keys, method.splits);
  if (length > method.keys) length = round_up(length, method.keys);
  std::vector<Range> parts = cut({0, keys}, length);
  parts.resize(method.splits);
  return parts;
}

std::vector<Range> Head::key_tiles(const Range& part) const {
  std::vector<Range> tiles = cut(part, method.keys);
  if (method.last_to_first) std::ranges::reverse(tiles);
  return tiles;
}

Index Head::position(Index row) const {
  const Problem& p = call.problem;
  return p.sampled()
             ? p.diagonal({origin.batch, origin.head, origin.row + row}) - first_key_ - shift_
             : row;
}

Range Head::visible(Index row) const {
  Index limit = is(Fault::nan_past_the_end) || is(Fault::finite_max_and_mask) ? real_keys_ : keys;
  if (is(Fault::last_key_dropped)) --limit;
  if (is(Fault::position_in_16_bits)) limit = std::min<Index>(limit, INT16_MAX + 1);
  row = position(row);
  // PyTorch's attention is given every mask but the top-left one as a tensor.
  const bool is_last = row == call.problem.queries - 1;
  if (is(Fault::last_mask_row) && is_last && call.problem.causal != Causal::top_left) row = 0;
  Index end = row + upper_ + 1;
  if (is(Fault::leak_at_tile_edge) && end > 0 && end % method.keys == 0) ++end;
  const Range band{std::max<Index>(row + lower_, 0), std::min(end, limit)};
  const Index chunk = call.problem.chunk;
  if (chunk == 0) return band;
  const Index own = is(Fault::chunk_from_row) ? row : row + shift_;
  return intersect(band, own < 0 ? Range{} : Range{own / chunk * chunk, (own / chunk + 1) * chunk});
}

bool Head::meets(const Range& rows, const Range& tile) const {
  if (is(Fault::last_mask_row)) return true;
  return !intersect({visible(rows.begin).begin, visible(rows.end - 1).end}, tile).empty();
}

float Head::masked_score() const {
  if (is(Fault::mask_minus_1e4)) return -1e4F * unit;
  if (is(Fault::mask_minus_5e4)) return -5e4F * unit;
  if (is(Fault::finite_max_and_mask)) return -5e4F / kLog2e * unit;
  const auto cap = static_cast<float>(call.problem.softcap);
  return is(Fault::cap_after_mask) && cap > 0 ? -cap * unit : -kInf;
}

void Head::add_biases(const Range& rows, const Range& tile, Tile& s) const {
  if (alibi_slope_ == 0 && !call.inputs.has_mask_or_bias()) return;
  for (Index i = rows.begin; i < rows.end; ++i) {
    for (Index j = tile.begin; j < std::min(tile.end, real_keys_); ++j) {
      const double bias = call.inputs.bias_at(pair(i, j));
      s(i - rows.begin, j - tile.begin) +=
          unit * (float(bias) - alibi_slope_ * float(std::abs(position(i) + shift_ - j)));
    }
  }
}

Tile Head::products(const Range& rows, const Range& tile) const {
  const auto of_q = score_q_.middleRows(rows.begin, rows.size());
  const auto of_k = score_k_transposed_.middleCols(tile.begin, tile.size());
  if (!is(Fault::narrow_terms)) return product(method, of_q, of_k);
  Tile sum = Tile::Zero(rows.size(), tile.size());
  Tile terms = sum;
  for (Index d = 0; d < of_q.cols(); ++d) {
    for (Index r = 0; r < rows.size(); ++r) terms.row(r) = of_q(r, d) * of_k.row(d);
    narrow(type, terms);
    sum += terms;
  }
  return sum;
}

Tile Head::values(const Range& rows, const Range& tile) const {
  Tile of_tile = v.middleRows(tile.begin, tile.size());
  if (!is(Fault::v_in_first_window) || !can_affect(Fault::v_in_first_window, call.problem, 1)) {
    return of_tile;
  }
  of_tile.bottomRows(std::clamp<Index>(tile.end - visible(rows.begin).end, 0, tile.size())) = 0;
  return of_tile;
}

Scores Head::scores(const Range& rows, const Range& tile) const {
  Scores result{products(rows, tile)};
  Tile& s = result.s;
  if (method.narrow_products || is(Fault::narrow_scores)) narrow(type, s);
  s *= late_factor_;
  if (method.narrow_steps) narrow(type, s);
  const auto cap = static_cast<float>(call.problem.softcap);
  const bool caps_bias = cap > 0 && is(Fault::bias_before_cap);
  if (caps_bias) {
    s *= unit * cap;
    add_biases(rows, tile, s);
    s /= unit * cap;
  }
  if (cap > 0) {
    const bool rough = method.rough_functions && type != DType::fp32;
    const Tile t = s.unaryExpr([rough](float x) { return rough ? rough_tanh(x) : std::tanh(x); });
    result.slope = 1 - t.square();
    s = is(Fault::cap_times_argument) ? Tile(unit * s * t) : Tile(unit * cap * t);
  }
  if (!caps_bias) add_biases(rows, tile, s);
  if (method.narrow_steps) narrow(type, s);

  const float masked = masked_score();
  for (Index r = 0; r < rows.size(); ++r) {
    const Range seen = visible(rows.begin + r);
    s.row(r).head(std::clamp<Index>(seen.begin - tile.begin, 0, tile.size())) = masked;
    s.row(r).tail(std::clamp<Index>(tile.end - seen.end, 0, tile.size())) = masked;
  }
  return result;
}

void Head::to_weights(std::span<float> row, float top) const {
  if (is(Fault::fused_scale)) {
    for (float& x : row) x = std::exp2(std::fma(x, kLog2e, -(top * kLog2e)));
  } else if (method.rough_functions && type != DType::fp32) {
    for (Index j = 0; j < std::ssize(row); ++j) {
      const float x = (row[j] - top) * (kLog2e / unit);
      row[j] = j % 16 < method.exact_exps ? std::exp2(x) : cubic_exp2(x);
    }
  } else {
    Eigen::Map<Column> x(row.data(), std::ssize(row));
    x = (x - top) / unit;
    // Eigen's exp stops falling there.
    const Column weights = x.exp();
    x = (x < kLowestExponent).select(0, weights);
  }
}

Tile Head::as_operand(Tile tile, Fault truncation) const {
  if (is(Fault::p_as_other_type) && call.pass == Pass::forward) {
    return tile.unaryExpr([&](float x) { return read_as_other_type(type, x); });
  }
  if (method.wide_weights) return tile;
  const Direction direction = is(truncation) ? Direction::toward_zero : Direction::nearest;
  if (!is_fp8(call.problem.dtype)) {
    narrow(type, tile, direction);
    return tile;
  }
  tile *= method.weight_gain;
  narrow(call.problem.dtype, tile, direction);
  return tile / method.weight_gain;
}

Tile Head::kept(const Range& rows, const Range& tile) const {
  const Tensor& keep = call.inputs[Operand::keep];
  if (!keep) return {};
  return Tile::NullaryExpr(rows.size(), tile.size(), [&](Index r, Index j) {
    const Index key = tile.begin + j;
    return key < real_keys_ ? float(keep.broadcast(pair(rows.begin + r, key))) : 1;
  });
}

float Head::dropout_gain() const {
  return is(Fault::dropout_unscaled) ? 1 : 1 / (1 - float(call.problem.dropout));
}

}  // namespace attncheck::model
