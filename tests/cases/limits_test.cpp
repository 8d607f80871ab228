#include <random>

#include "cases/suites.hpp"
#include "cases/traits.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

Capabilities random_subject(std::mt19937& random) {
  const auto one_of = [&]<class T>(std::initializer_list<T> values) {
    return std::data(values)[random() % values.size()];
  };
  const auto sometimes = [&] { return random() % 3 == 0; };
  Capabilities c = all_capabilities();
  c.head_sizes = {one_of({Index{16}, Index{64}}), 96};
  std::erase_if(c.features, [&](Feature) { return sometimes(); });
  if (sometimes()) {
    std::erase(c.masks, one_of({Causal::none, Causal::bottom_right, Causal::top_left}));
  }
  c.key_multiple = one_of({1, 1, 16});
  Limits& limits = c.limits;
  limits.max_queries = one_of({0, 0, 1, 48, 100});
  if (limits.max_queries != 1) c.query_multiple = one_of({1, 1, 8});
  limits.max_keys = one_of({0, 0, 96, 1000});
  limits.queries_at_most_keys = sometimes();
  limits.no_empty_rows = sometimes();
  if (sometimes()) limits.head_counts = {8, 32};
  if (sometimes()) limits.group_sizes = {one_of({Index{1}, Index{4}}), 8};
  limits.causal_windows = sometimes() && (limits.max_queries != 1 || c.has(Causal::bottom_right));
  (sometimes() ? limits.left_windows : limits.symmetric_windows) = sometimes();
  if (sometimes()) limits.windows = {{7, -1}, {20, 0}};
  if (sometimes()) c.head_sizes.emplace_back(96, 32);
  if (sometimes()) limits.page_sizes = {one_of({Index{1}, Index{16}}), 64};
  limits.always_paged = sometimes() && one_of({true, false, false});
  if (sometimes()) c.dtypes.push_back(DType::e4m3);
  if (sometimes()) c.kv_dtypes = {DType::e5m2};
  if (sometimes()) c.features.push_back(Feature::descales);
  limits.scalar_descales = sometimes();
  reconcile_with_limits(c);
  return c;
}

void check_lengths(const Problem& p, const Limits& limits) {
  for (Index s = 0; s < p.sequences(); ++s) {
    const Index queries = p.packed() ? p.cu_seqlens_q[s + 1] - p.cu_seqlens_q[s] : p.queries;
    Index keys = p.packed() ? p.cu_seqlens_k[s + 1] - p.cu_seqlens_k[s] : p.keys;
    if (!p.seqused_k.empty()) keys = p.seqused_k[s];
    if (limits.max_queries > 0) CHECK(queries <= limits.max_queries);
    if (limits.max_keys > 0) CHECK(keys <= limits.max_keys);
    if (limits.queries_at_most_keys) CHECK(queries <= keys);
    if (limits.no_empty_rows && p.causal == Causal::bottom_right) CHECK(queries <= keys);
  }
}

/// Written from the words of attncheck.h, without the code that fits.
void check_keeps(const Problem& p, const Limits& limits) {
  const auto listed = [](const auto& list, const auto& x) {
    return list.empty() || std::ranges::count(list, x) > 0;
  };
  CHECK(listed(limits.head_counts, p.heads));
  CHECK(listed(limits.group_sizes, p.heads / p.kv_heads));
  check_lengths(p, limits);
  if (limits.always_paged) CHECK(p.cache.page > 0);
  if (p.cache.page > 0) CHECK(listed(limits.page_sizes, p.cache.page));
  if (limits.scalar_descales) CHECK(p.scalar_descales == p.descales);
  if (limits.no_empty_rows) CHECK_FALSE(has_empty_rows(p));
  if (!p.window.limited()) return;
  CHECK(listed(limits.windows, p.window));
  if (limits.causal_windows) CHECK(p.causal != Causal::none);
  if (limits.windows.empty() && limits.left_windows) CHECK(p.window.right == -1);
  if (limits.windows.empty() && limits.symmetric_windows) CHECK(p.window.left == p.window.right);
}

TEST_CASE("cases keep any limits, and smoke still exercises all that is declared") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const Capabilities subject = random_subject(random);
    for (const Case& c : make_suite(seed < 25 ? Suite::ci : Suite::smoke, subject)) {
      CAPTURE(c.id());
      CHECK_FALSE(why_unsupported(parse_case(c.id()), subject).has_value());
      check_keeps(c.problem, subject.limits);
    }
    // Only the outputs can show these.
    std::set<std::string> seen{trait_of(Feature::lse), trait_of(Feature::backward),
                               trait_of(Feature::bias_gradient), trait_of(Feature::sink_gradient)};
    for (const Case& c : make_suite(Suite::smoke, subject)) {
      if (c.family != "huge" && c.family != "values") seen.merge(traits_of(c));
    }
    for (const std::string& trait : declared_traits(subject)) {
      CAPTURE(trait);
      CHECK(seen.contains(trait));
    }
  }
}

TEST_CASE("an option that changes nothing in a case is not exercised by it") {
  const auto has = [](std::string_view shape, Feature feature,
                      std::string_view pattern = "normal") {
    return traits_of(parse_case(fmt::format("x/fp16/d8/{}/{}", shape, pattern)))
        .contains(trait_of(feature));
  };
  CHECK(has("q9-k9-w7,8", Feature::window));
  CHECK_FALSE(has("q9-k9-w8,8", Feature::window));
  CHECK_FALSE(has("q9-k9-br-wx,0", Feature::window));
  CHECK(has("q1-k2-scale2", Feature::any_scale));
  CHECK_FALSE(has("q9-k1-scale2", Feature::any_scale));
  CHECK_FALSE(has("q9-k9-cap5", Feature::softcap, "flat"));
  CHECK_FALSE(traits_of(parse_case("x/fp16/d8/q1-k9-br/normal")).contains("bottom-right causal"));
}

TEST_CASE("limits that no problem could keep are refused") {
  const auto check_refused = [](const Limits& limits) {
    Capabilities c = all_capabilities();
    c.key_multiple = 16;
    c.limits = limits;
    CHECK_THROWS_AS(reconcile_with_limits(c), InputError);
  };
  check_refused({.max_keys = 15});
  check_refused({.max_queries = -1});
  check_refused({.head_counts = {6}, .group_sizes = {4}});
  check_refused({.group_sizes = {0}});
  check_refused({.windows = {{-1, -1}}});
}

}  // namespace
}  // namespace attncheck::test
