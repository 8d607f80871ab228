#include "gate/model/misreading.hpp"

#include <numbers>

namespace attncheck::model {
namespace {

using enum Fault;

/// Gives each element the value of the one at source(position).
template <class Source>
void readdress(Tensor& tensor, const Source& source) {
  const Tensor given = tensor;
  for_each_position(tensor.shape(), [&](const Position& at) { tensor[at] = given[source(at)]; });
}

void multiply(Tensor& tensor, double factor) {
  for (double& x : tensor.values()) x = std::isinf(x) ? x : x * factor;
}

/// Reads a broadcast tensor with the strides of a whole one.
Tensor as_if_whole(const Tensor& given, const Shape& scores, double past_the_end) {
  if (!given) return {};
  Tensor whole(scores, past_the_end);
  std::ranges::copy(given.values(), whole.values().begin());
  return whole;
}

/// A tile in which the mask shows any key is shown whole.
void keep_only_tiles(const Method& method, double hidden, double shown, Tensor& tensor) {
  const Shape& shape = tensor.shape();
  const auto tile_of = [&](const Position& at) {
    return Position{at.batch, at.head, at.row / method.rows, at.column / method.keys};
  };
  Tensor is_met({shape.batch, shape.heads, ceil_div(shape.rows, method.rows),
                 ceil_div(shape.columns, method.keys)});
  for_each_position(
      shape, [&](const Position& at) { is_met[tile_of(at)] += double(tensor[at] != hidden); });
  for_each_position(shape, [&](const Position& at) {
    if (tensor[at] == hidden && is_met[tile_of(at)] > 0) tensor[at] = shown;
  });
}

bool misread_scores(Fault fault, const Method& method, Reading& reading) {
  const Problem& p = reading.problem;
  Tensor& mask = reading.inputs[Operand::mask];
  Tensor& bias = reading.inputs[Operand::bias];
  const auto readdress_both = [&](Index Position::* axis) {
    for (Tensor* tensor : {&mask, &bias}) {
      readdress(*tensor, [axis](Position at) {
        at.*axis = 0;
        return at;
      });
    }
  };
  switch (fault) {
    case mask_first_sequence: readdress_both(&Position::batch); break;
    case mask_first_head: readdress_both(&Position::head); break;
    case broadcast_ignored:
      if (p.score_shape().size() > kMaxElements / 16) break;  // too large to try
      mask = as_if_whole(mask, p.score_shape(), 1);
      bias = as_if_whole(bias, p.score_shape(), 0);
      break;
    case last_mask_row:
      for (Tensor* tensor : {&mask, &bias}) {
        readdress(*tensor, [&](Position at) {
          if (at.row == p.queries - 1) at.row = 0;
          return at;
        });
      }
      break;
    case mask_dropped: mask = bias = {}; break;
    case mask_by_tile:
      keep_only_tiles(method, 0, 1, mask);
      keep_only_tiles(method, -HUGE_VAL, 0, bias);
      break;
    case bias_scaled: multiply(bias, p.scale); break;
    case bias_in_base_2: multiply(bias, std::numbers::ln2); break;
    case parts_lse_transposed:
      readdress(bias, [&](Position at) {
        const Position query = p.in_whole(at);
        at.head = query.row * (p.heads / p.merged_queries) + query.head;
        return at;
      });
      break;
    default: return false;
  }
  return true;
}

bool misread_sinks(Fault fault, Reading& reading) {
  const Problem& p = reading.problem;
  Tensor& sinks = reading.inputs[Operand::sinks];
  switch (fault) {
    case sink_dropped: sinks = {}; break;
    case sink_scaled: multiply(sinks, p.scale); break;
    case sink_in_base_2: multiply(sinks, std::numbers::ln2); break;
    case sink_of_kv_head:
      readdress(sinks, [&](const Position& at) { return Position{.head = p.kv_head(at.head)}; });
      break;
    default: return false;
  }
  return true;
}

bool misread_descales(Fault fault, Reading& reading) {
  const PerOperand<Fault> dropped{{Operand::q, q_descale_dropped},
                                  {Operand::k, k_descale_dropped},
                                  {Operand::v, v_descale_dropped}};
  bool changed = false;
  for (const auto& [operand, descale] : kDescales) {
    Tensor& descales = reading.inputs[descale];
    if (!descales || (fault != dropped[operand] && fault != first_descale)) continue;
    remove_descales(reading.problem, descales, operand, reading.inputs[operand]);
    std::ranges::fill(descales.values(), fault == first_descale ? descales[{}] : 1);
    apply_descales(reading.problem, descales, operand, reading.inputs[operand]);
    changed = true;
  }
  return changed;
}

bool misread_others(Fault fault, Pass pass, Reading& reading) {
  Problem& p = reading.problem;
  Tensor& keep = reading.inputs[Operand::keep];
  if (fault == v_stride_from_d) {
    Tensor& v = reading.inputs[Operand::v];
    const Index per_sequence = p.keys * p.kv_heads * p.value_size;
    readdress(v, [&](const Position& at) {
      const Index n = ((at.row * p.kv_heads + at.head) * p.head_size + at.column) % per_sequence;
      return Position{at.batch, n / p.value_size % p.kv_heads, n / p.value_size / p.kv_heads,
                      n % p.value_size};
    });
  } else if (fault == backward_keeps_all && pass == Pass::backward) {
    keep = {};
    p.dropout = 0;
  } else if (fault == backward_other_mask && pass == Pass::backward) {
    readdress(keep, [](const Position& at) { return Position{at.batch, 0, at.row, at.column}; });
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::optional<Reading> misread(Fault fault, const Method& method, const Problem& problem,
                               const Inputs& inputs, Pass pass) {
  if (fault == none || !info_of(fault).applies) return std::nullopt;
  Reading reading{problem, inputs};
  const bool changed = misread_cache(fault, method, reading) ||
                       misread_scores(fault, method, reading) || misread_sinks(fault, reading) ||
                       misread_descales(fault, reading) || misread_others(fault, pass, reading);
  return changed ? std::optional(std::move(reading)) : std::nullopt;
}

}  // namespace attncheck::model
