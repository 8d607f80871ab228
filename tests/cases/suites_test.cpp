#include "cases/suites.hpp"

#include <set>

#include "cases/pairwise.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

std::set<std::string> ids(const std::vector<Case>& cases) {
  std::set<std::string> all;
  for (const Case& c : cases) all.insert(c.id());
  return all;
}

Capabilities narrow() {
  return {.dtypes = {DType::fp32},
          .head_sizes = {48},
          .layouts = {Layout::bhsd},
          .masks = {Causal::top_left},
          .query_multiple = 32,
          .key_multiple = 16,
          .fixed_scale = 0.25};
}

TEST_CASE("pairwise rows hold every pair, and are far fewer than every combination") {
  const std::vector<std::size_t> sizes{7, 3, 1, 4, 2, 3};
  const auto rows = pairwise(sizes);
  CHECK(rows.size() <= 35);  // of 504; 28 is the least possible
  for (std::size_t a = 0; a < sizes.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      std::set<std::pair<std::size_t, std::size_t>> seen;
      for (const auto& row : rows) seen.emplace(row[a], row[b]);
      CHECK(seen.size() == sizes[a] * sizes[b]);
    }
  }
}

TEST_CASE("the suites are nested, and ci has at least 1,000 cases") {
  const auto smoke = ids(make_suite(Suite::smoke, all_capabilities()));
  const auto ci = ids(make_suite(Suite::ci, all_capabilities()));
  CHECK(ci.size() >= 1000);
  CHECK(std::ranges::includes(ci, smoke));
  CHECK(std::ranges::includes(ids(make_suite(Suite::full, all_capabilities())), ci));
}

TEST_CASE("every case fits its subject, and comes back from its id") {
  Capabilities packed = narrow();
  packed.features = {Feature::varlen, Feature::alibi, Feature::strides, Feature::unequal_lengths};
  for (const Capabilities& subject : {all_capabilities(), narrow(), packed}) {
    const std::vector<Case> cases = make_suite(Suite::full, subject);
    CHECK(cases.size() >= 100);
    for (const Case& c : cases) {
      CAPTURE(c.id());
      const Case parsed = parse_case(c.id());
      CHECK(parsed.id() == c.id());
      CHECK(parsed.problem.alibi_slopes == c.problem.alibi_slopes);
      CHECK(parsed.problem.scale == c.problem.scale);
      CHECK_FALSE(why_unsupported(parsed, subject).has_value());
    }
  }
}

TEST_CASE("cases are made to fit a narrow subject, not filtered out") {
  const std::vector<Case> cases = make_suite(Suite::smoke, narrow());
  CHECK(ids(cases).contains("values/fp32/d48/q224-k224-tl-scale0.25-bhsd/very-low-scores"));
  for (const Case& c : cases) {
    CHECK((c.problem.queries == c.problem.keys && c.problem.keys % 32 == 0));
  }
}

TEST_CASE("what a subject does not take is named") {
  const auto why = [](const char* id) {
    return why_unsupported(parse_case(id), narrow()).value_or("");
  };
  CHECK(why("x/fp32/d48/q32-k32-tl-scale0.25-bhsd/normal").empty());
  CHECK(why("x/fp32/d48/q32-k32-br-scale0.25-bhsd/normal").empty());
  CHECK(mentions(why("x/fp16/d48/q32-k32-tl-scale0.25-bhsd/normal"), "fp16"));
  CHECK(mentions(why("x/fp32/d64/q32-k32-tl-scale0.25-bhsd/normal"), "head size 64"));
  CHECK(mentions(why("x/fp32/d48/q32-k32-tl-bhsd/normal"), "scale"));
  CHECK(mentions(why("x/fp32/d48/q33-k33-tl-scale0.25-bhsd/normal"), "33 queries"));
  CHECK(mentions(why("x/fp32/d48/q32-k32-scale0.25-bhsd/normal"), "mask"));
  CHECK(mentions(why("x/fp32/d48/q32-k32-tl-scale0.25/normal"), "layout bshd"));
  CHECK(mentions(why("x/fp32/d48/q32-k32-tl-scale0.25-cap3-bhsd/normal"), "softcap"));
}

TEST_CASE("smoke has lengths of 1 and on both sides of every tile edge, in both types") {
  std::set<std::pair<DType, Index>> queries;
  std::set<std::pair<DType, Index>> keys;
  for (const Case& c : make_suite(Suite::smoke, all_capabilities())) {
    queries.emplace(c.problem.dtype, c.problem.queries);
    keys.emplace(c.problem.dtype, c.problem.keys);
  }
  for (const DType type : {DType::fp16, DType::bf16}) {
    for (const Index n : {1, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129}) {
      CHECK((queries.contains({type, n}) && keys.contains({type, n})));
    }
  }
}

TEST_CASE("a glob selects from the suite, and one that matches nothing is refused") {
  const auto select = [](const std::string& glob) {
    return select_cases(Suite::smoke, all_capabilities(), {glob});
  };
  CHECK(select("alibi/*").size() == 2);
  CHECK(select("own/fp16/d8/q999-k2/sink").size() == 1);
  CHECK(mentions(refusal([&] { select("nothing*"); }), "no case"));
}

}  // namespace
}  // namespace attncheck::test
