// The faults that lie in finding a key. The cache is laid out as a kernel is given it, and the keys
// are gathered from where the faulty kernel looks.

#include <numeric>

#include "cases/stored_call.hpp"
#include "gate/model/misreading.hpp"

namespace attncheck::model {
namespace {

using enum Fault;

class FaultyGather {
 public:
  FaultyGather(Fault fault, const Method& method, const Problem& problem)
      : fault_(fault), tile_(method.keys), p_(problem), layout_(problem) {}

  /// The batch entry and the row of the cache from which a key of K or V is read.
  [[nodiscard]] Position locate(Operand operand, Index s, Index key) const {
    const Index page = p_.cache.page;
    const Shape cache = layout_.shape(1);
    Position at = layout_.locate(s, key);
    const auto page_of = [&](Index other) {
      return layout_.locate(s, std::min(other, length(s) - 1)).batch;
    };
    const bool of_v = operand == Operand::v;
    switch (fault_) {
      case stale_v_page:
        at.batch = page_of(of_v && key % tile_ >= tile_ / 2 ? key - tile_ / 2 : key);
        break;
      case v_page_lags: at.batch = page_of(of_v && key >= page ? key - page : key); break;
      case last_v_page_stale:
        at.batch =
            page_of(of_v && key >= page && key / page == (length(s) - 1) / page ? key - page : key);
        break;
      case pages_consecutive: at.batch = (page_of(0) + key / page) % cache.batch; break;
      case first_table_row: at = layout_.locate(0, key); break;
      case tiles_per_page_floored:
        if (const Index used = page / tile_ * tile_; used > 0) {
          at = {.batch = page_of(key / used * page), .row = key % used};
        }
        break;
      case starts_from_lengths:
        if (page == 0) {
          at.row = std::accumulate(p_.seqused_k.begin(), p_.seqused_k.begin() + s, key);
        }
        break;
      case left_padding_ignored: at.row = key; break;
      case slots_ignored: at.batch = s; break;
      default: break;
    }
    return at;
  }

 private:
  [[nodiscard]] Index length(Index s) const { return p_.keys_of(s).size(); }

  Fault fault_;
  Index tile_;
  const Problem& p_;
  CacheLayout layout_;
};

bool gathers_wrongly(Fault fault) {
  return info_of(fault).kind == "pages" || fault == evicted_v_read ||
         fault == used_length_ignored || fault == starts_from_lengths ||
         fault == left_padding_ignored || fault == slots_ignored;
}

}  // namespace

bool misread_cache(Fault fault, const Method& method, Reading& reading) {
  Problem& p = reading.problem;
  if (fault == appended_unseen) {
    p.seqused_k.resize(p.batch, p.keys);
    for (Index& used : p.seqused_k) used -= p.queries;
    return true;
  }
  if (!gathers_wrongly(fault)) return false;

  Setup setup{p};
  setup.problem.cache.v_in_k = false;
  setup.problem.cache.evicted = fault == evicted_v_read;
  const StoredCall stored(setup, reading.inputs, {});
  const FaultyGather gather(fault, method, setup.problem);
  if (fault == used_length_ignored) p.seqused_k.clear();

  Inputs gathered;
  for (const auto& [operand, descale] : std::span(kDescales).subspan(1)) {
    const Tensor cache = p.cache.append ? stored.after_appending(operand) : stored[operand];
    Tensor& rows = gathered[operand] = Tensor(shape_of(p, operand));
    for (Index s = 0; s < p.sequences(); ++s) {
      const Range keys = p.keys_of(s);
      for_each_row({1, p.kv_heads, keys.size()}, [&](Index, Index h, Index key) {
        const Position from = gather.locate(operand, s, key);
        std::ranges::copy(cache.row(from.batch, h, from.row),
                          rows.row(p.packed() ? 0 : s, h, keys.begin + key).begin());
      });
    }
    apply_descales(p, reading.inputs[descale], operand, rows);
  }
  for (const Operand operand : {Operand::k, Operand::v}) {
    reading.inputs[operand] = std::move(gathered[operand]);
  }
  return true;
}

}  // namespace attncheck::model
