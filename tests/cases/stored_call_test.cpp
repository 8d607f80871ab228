// What a kernel is given must hold the logical inputs where attncheck.h says, and poison elsewhere.

#include "cases/stored_call.hpp"

#include <set>

#include "cases/suites.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

using Row = std::pair<Index, Index>;  // a batch entry of the cache, and a row of it

/// The rows of the cache that hold a sequence's keys once it has been appended to. Written from the
/// words of attncheck.h.
std::vector<Row> rows_of(const Problem& p, const StoredCall& call, Index s) {
  const auto entry = [&](Operand operand, Index otherwise) {
    return call[operand] ? Index(call[operand][{s}]) : otherwise;
  };
  const Index start = p.packed() && p.cache.page == 0 ? p.cu_seqlens_k[s] : 0;
  const Index all = p.packed() ? p.cu_seqlens_k[s + 1] - p.cu_seqlens_k[s] : p.keys;
  const Index end = entry(Operand::seqused_k, all) + call[Operand::k_new].shape().rows;
  std::vector<Row> rows;
  for (Index j = entry(Operand::cache_leftpad, 0); j < end; ++j) {
    rows.push_back(
        p.cache.page > 0
            ? Row(Index(call[Operand::block_table][{s, j / p.cache.page}]), j % p.cache.page)
            : Row(entry(Operand::cache_batch_idx, p.packed() ? 0 : s), start + j));
  }
  return rows;
}

TEST_CASE("every visible key is where the header says, and every unused row holds NaN") {
  int count = 0;
  for (const Case& c : make_suite(Suite::ci, all_capabilities())) {
    const Problem& p = c.problem;
    if ((p.seqused_k.empty() && p.cache == Cache{}) || c.placement.huge_padding) continue;
    CAPTURE(c.id());
    ++count;
    const Inputs inputs = make_inputs(c, 0);
    const StoredCall call(c, inputs, {});
    const Tensor cache = p.cache.append ? call.after_appending(Operand::k) : call[Operand::k];
    std::set<Row> used;
    Index wrong = 0;
    for (Index s = 0; s < p.sequences(); ++s) {
      const std::vector<Row> rows = rows_of(p, call, s);
      const Range keys = p.keys_of(s);
      REQUIRE(std::ssize(rows) == keys.size());
      for (Index j = keys.begin; j < keys.end; ++j) {
        const auto [entry, row] = rows[j - keys.begin];
        const Index b = p.packed() ? 0 : s;
        if (std::ranges::equal(cache.row(entry, 0, row), inputs[Operand::k].row(b, 0, j))) {
          used.emplace(entry, row);
        } else {
          const auto sees_it = [&](Index batch, Index i) {
            return batch == b && p.visible_keys({batch, 0, i}).contains(j);
          };
          wrong += Index(!p.cache.evicted || any_query(p, sees_it));
        }
      }
    }
    for_each_position({cache.shape().batch, 1, cache.shape().rows, 1}, [&](const Position& at) {
      wrong += Index(!used.contains({at.batch, at.row}) && !std::isnan(cache[at]));
    });
    CHECK(wrong == 0);
  }
  CHECK(count > 150);
}

TEST_CASE("pages are shuffled and shared, and unused entries of the table point to poison") {
  const Case c = parse_case("t/fp16/d8/q1-k100-used100,50-page16-shared/normal");
  const Inputs inputs = make_inputs(c, 0);
  const StoredCall call(c, inputs, {});
  const Tensor& table = call[Operand::block_table];
  CHECK_FALSE(std::ranges::is_sorted(table.values().first(7)));
  for (const Index n : {0, 1, 2}) CHECK(table[{0, n}] == table[{1, n}]);
  CHECK(table[{0, 3}] != table[{1, 3}]);
  CHECK(std::isnan(call[Operand::v][{Index(table[{1, 4}])}]));
}

TEST_CASE("a kernel may declare that it needs finite rows, in all the cache or before a window") {
  const Case c = parse_case("t/fp16/d8/q1-k100-used90-br-w9,x-evicted/normal");
  const Inputs inputs = make_inputs(c, 0);
  const auto is_finite = [&](const Conventions& conventions, Index row) {
    return std::isfinite(StoredCall(c, inputs, conventions)[Operand::v][{0, 0, row}]);
  };
  CHECK((!is_finite({}, 79) && is_finite({}, 80) && is_finite({}, 89) && !is_finite({}, 90)));
  CHECK((is_finite({.finite_before_window = true}, 79) &&
         !is_finite({.finite_before_window = true}, 90)));
  CHECK((is_finite({.finite_cache = true}, 79) && is_finite({.finite_cache = true}, 90)));
}

TEST_CASE("FP8 tensors are given as FP8 values, whose products with the descales the oracle gets") {
  for (const char* id :
       {"t/e4m3/d8/q3-k5-b2-h4x2-descale/normal", "t/e5m2/d8/q3-k5-b2-h4x2-descale/exact"}) {
    const Case c = parse_case(id);
    const Inputs inputs = make_inputs(c, 0);
    const StoredCall call(c, inputs, {});
    for_each_position(c.problem.query_shape(), [&](const Position& at) {
      const double given = call[Operand::q][at];
      CHECK(round_to(c.problem.dtype, given) == given);
      CHECK(given * call[Operand::q_descale][{at.batch, at.head / 2}] == inputs[Operand::q][at]);
    });
  }
}

TEST_CASE("a case that contradicts itself is refused, with the rule that it breaks") {
  const auto why = [](const std::string& id) {
    return refusal([&] { parse_case("t/" + id + "/normal"); });
  };
  CHECK(mentions(why("fp16/d8/q1-k5-used6"), "seqused_k is 6 for sequence 0"));
  CHECK(mentions(why("fp16/d8/q1-k5-drop1"), "[0, 1)"));
  CHECK(mentions(why("fp16/d8/q1-k5-shared"), "need pages"));
  CHECK(mentions(why("fp16/d8/q9-k5-append"), "a key for each query"));
  CHECK(mentions(why("fp16/d8/q1-k5-descale"), "FP8"));
  CHECK(mentions(why("fp32+e4m3/d8/q1-k5"), "16 bits"));
  CHECK(mentions(why("fp16/d8/q1-k5-mask.kq"), "bhqk"));
  CHECK(mentions(why("fp16/d8/q1-k5-mask.k-hide.nothing"), "no mask pattern"));
  CHECK(mentions(why("fp16/d8/q1-k5-br-merge"), "a merge has only"));
  CHECK(mentions(why("fp16/d8/q2-k5-merge-h3"), "a merge has only"));
  CHECK(mentions(why("fp16/d8/q1-k5-page2000000000"), "page"));
}

}  // namespace
}  // namespace attncheck::test
