#include "cases/stored_call.hpp"

#include "oracle/merge.hpp"

namespace attncheck {
namespace {

// For a subject that needs what it reads to be finite: large enough to show if it gets any weight.
constexpr double kFinitePoison = 8;

Operand new_rows_of(Operand cache) {
  return cache == Operand::k ? Operand::k_new : Operand::v_new;
}

/// Copies the rows of all heads.
void copy_rows(const Tensor& from, const Position& source, Tensor& to, const Position& target) {
  for (Index h = 0; h < from.shape().heads; ++h) {
    std::ranges::copy(from.row(source.batch, h, source.row),
                      to.row(target.batch, h, target.row).begin());
  }
}

}  // namespace

double poison_for(const Setup& setup, const Conventions& conventions, Operand operand) {
  if (conventions.reads_padding || (conventions.finite_cache && is_key_side(operand))) {
    return kFinitePoison;
  }
  return setup.placement.huge_padding ? format_of(dtype_of(setup.problem, operand)).max : NAN;
}

StoredCall::StoredCall(const Setup& setup, const Inputs& inputs, const Conventions& conventions)
    : setup_(setup),
      inputs_(inputs),
      conventions_(conventions),
      layout_(setup.problem, !conventions.finite_before_window),
      own_(operands_in(setup.problem)) {
  const Problem& p = setup.problem;
  if (p.is_merge()) {
    store_parts();
    return;
  }
  withheld_[Operand::keep] = true;
  withheld_[Operand::v] = p.cache.v_in_k;
  for (const auto& [operand, descale] : kDescales) {
    if (inputs[descale]) remove_descales(p, inputs[descale], operand, replace(operand));
  }
  layout_.describe(own_);
  const bool has_spare_keys = own_[Operand::seqused_k] || p.cache.evicted || p.used_keys() < p.keys;
  for (const Operand operand : kChannelInputs) {
    if (!(*this)[operand]) continue;
    if (is_key_side(operand) && has_spare_keys) store_cache(operand);
    if (!is_key_side(operand) && p.used_queries() < p.queries) poison_spare_queries(operand);
  }
}

const Tensor& StoredCall::operator[](Operand operand) const {
  static const Tensor kAbsent;
  if (withheld_[operand]) return kAbsent;
  return own_[operand] ? own_[operand] : inputs_[operand];
}

Tensor& StoredCall::replace(Operand operand) {
  if (!own_[operand]) own_[operand] = inputs_[operand];
  return own_[operand];
}

void StoredCall::store_cache(Operand operand) {
  const Problem& p = setup_.problem;
  const Tensor& logical = (*this)[operand];
  const Index channels = logical.shape().columns;
  Tensor cache(layout_.shape(channels), poison_for(setup_, conventions_, operand));
  Tensor& new_rows = own_[new_rows_of(operand)];
  if (p.cache.append) new_rows = Tensor({p.batch, p.kv_heads, p.queries, channels});

  for (Index s = 0; s < p.sequences(); ++s) {
    const Range all = p.keys_of(s);
    const Range stored = layout_.stored_keys(s);
    for (Index key = stored.begin; key < all.size(); ++key) {
      const Position source{.batch = p.packed() ? 0 : s, .row = all.begin + key};
      if (key < stored.end) {
        copy_rows(logical, source, cache, layout_.locate(s, key));
      } else {
        copy_rows(logical, source, new_rows, {.batch = s, .row = key - stored.end});
      }
    }
  }
  own_[operand] = std::move(cache);
}

void StoredCall::poison_spare_queries(Operand operand) {
  Tensor& tensor = replace(operand);
  for_each_row(tensor.shape(), [&](Index b, Index h, Index i) {
    if (!setup_.problem.is_spare_query(b, i)) return;
    std::ranges::fill(tensor.row(b, h, i), poison_for(setup_, conventions_, operand));
  });
}

void StoredCall::store_parts() {
  const Problem& p = setup_.problem;
  for (const Operand operand : kOperands) withheld_[operand] = bool(inputs_[operand]);
  Shape shape = as_called(p).output_shape();
  shape.batch *= p.keys;
  Tensor& o = own_[Operand::o_parts] = Tensor(shape);
  Tensor& lse = own_[Operand::lse_parts] = Tensor({shape.batch, shape.heads, shape.rows, 1});

  for_each_row(p.value_shape(), [&](Index b, Index head, Index part) {
    const Position query = p.in_whole({b, head});
    const Position at{part * p.batch + b, query.head, query.row};
    std::ranges::copy(inputs_[Operand::v].row(b, head, part),
                      o.row(at.batch, at.head, at.row).begin());
    const double natural = inputs_.bias_at({b, head, 0, part});
    lse[at] = std::isinf(natural) ? conventions_.empty_row_lse : natural * conventions_.lse_unit();
  });
}

Tensor StoredCall::after_appending(Operand cache) const {
  Tensor after = (*this)[cache];
  const Tensor& new_rows = (*this)[new_rows_of(cache)];
  for_each_position({new_rows.shape().batch, 1, new_rows.shape().rows, 1}, [&](const Position& at) {
    copy_rows(new_rows, at, after,
              layout_.locate(at.batch, layout_.stored_keys(at.batch).end + at.row));
  });
  return after;
}

Shape StoredCall::output_shape(Operand output) const {
  return shape_of(as_called(setup_.problem), output);
}

}  // namespace attncheck
