// The code paths that the fitted suite crosses. The conditions here are written out again, so that
// they do not depend on the table from which the suite is drawn.

#include <fmt/ranges.h>

#include <bit>

#include "cases/sequences.hpp"
#include "cases/suites.hpp"
#include "cases/trigger.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

using Test = std::function<bool(const Case&)>;
using Axis = std::map<std::string, Test>;  // its values exclude or include each other

Index queries(const Case& c) {
  return longest_lengths(c.problem).queries;
}

Index keys(const Case& c) {
  return longest_lengths(c.problem).keys;
}

// NOLINTNEXTLINE(cppcoreguidelines-macro-usage): it names a test by its text
#define WHERE(test)                                 \
  {#test, [](const Case& c) {                       \
     [[maybe_unused]] const Problem& p = c.problem; \
     return bool(test);                             \
   }}

std::vector<Axis> shapes() {
  return {{WHERE(queries(c) == 1), WHERE(1 < queries(c) && queries(c) <= 16),
           WHERE(queries(c) % 64 == 0), WHERE(queries(c) > 1 && queries(c) % 64 == 1)},
          {WHERE(keys(c) % 64 == 0), WHERE(keys(c) % 256 == 0), WHERE(keys(c) % 16 != 0)},
          {WHERE(p.group() == 1), WHERE(p.group() == 3),
           WHERE(p.group() > 1 && std::has_single_bit(std::size_t(p.group())))},
          {WHERE(p.heads > 8)},
          {WHERE(p.sequences() > 1)},
          {WHERE(p.head_size <= 32), WHERE(p.head_size == 64), WHERE(p.head_size == 128),
           WHERE(p.head_size > 128)}};
}

Axis features() {
  return {WHERE(p.causal == Causal::bottom_right),
          WHERE(p.causal == Causal::top_left),
          WHERE(p.window.limited()),
          WHERE(p.softcap > 0),
          WHERE(!p.alibi_slopes.empty()),
          WHERE(p.mask),
          WHERE(p.bias),
          WHERE(p.sinks),
          WHERE(p.dropout > 0),
          WHERE(p.splits > 0),
          WHERE(p.packed()),
          WHERE(p.cache.page > 0),
          WHERE(p.chunk > 0),
          WHERE(c.placement.kind == Placement::Kind::expanded),
          WHERE(c.placement.kind == Placement::Kind::strided),
          WHERE(c.pattern.ends_with("low-scores")),
          WHERE(c.pattern == "shifted" || c.pattern == "very-high-scores"),
          WHERE(p.dtype == DType::fp16),
          WHERE(p.dtype == DType::bf16)};
}

struct Crossed {
  Index triples = 0;
  std::vector<std::string> missing;
};

/// Each two conditions on the shape with each feature that the cases have at all.
Crossed cross(const std::vector<Case>& cases) {
  Crossed crossed;
  const auto add = [&](const Axis::value_type& a, const Axis::value_type& b) {
    for (const auto& [name, has] : features()) {
      if (std::ranges::none_of(cases, has)) continue;
      ++crossed.triples;
      const Test& third = has;
      if (std::ranges::none_of(
              cases, [&](const Case& c) { return a.second(c) && b.second(c) && third(c); })) {
        crossed.missing.push_back(fmt::format("{}, {}, {}", a.first, b.first, name));
      }
    }
  };
  const std::vector<Axis> axes = shapes();
  for (std::size_t i = 0; i < axes.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      for (const auto& a : axes[i]) {
        for (const auto& b : axes[j]) add(a, b);
      }
    }
  }
  return crossed;
}

TEST_CASE("ci crosses each two conditions on the shape with each feature, in each pass") {
  Capabilities flash = all_capabilities();
  flash.head_sizes = {32, 64, 128, 256};
  flash.features = {Feature::backward,      Feature::lse,    Feature::unequal_lengths,
                    Feature::grouped_heads, Feature::window, Feature::softcap,
                    Feature::alibi,         Feature::strides};
  for (const Capabilities& subject : {flash, all_capabilities()}) {
    std::vector<Case> cases = make_suite(Suite::ci, subject);
    for (const bool backward : {false, true}) {
      std::erase_if(cases, [&](const Case& c) { return backward && c.problem.is_forward_only(); });
      const Crossed crossed = cross(cases);
      CHECK(crossed.triples > 1000);
      // With every feature there is not the time for all of them.
      const Index spared = subject.has(Feature::dropout) ? crossed.triples / 50 : 0;
      CHECK_MESSAGE(std::ssize(crossed.missing) <= spared,
                    fmt::format("{}", fmt::join(crossed.missing, "\n")));
    }
  }
}

TEST_CASE("ci has the heads and batches of real models") {
  const std::vector<Case> cases = make_suite(Suite::ci, all_capabilities());
  const Axis large{WHERE(p.group() == 128), WHERE(p.heads >= 32 && p.kv_heads == 8),
                   WHERE(p.group() == 7), WHERE(p.sequences() >= 64 && queries(c) == 1)};
  for (const auto& entry : large) {
    CHECK_MESSAGE(std::ranges::any_of(cases, entry.second), entry.first);
  }
}

TEST_CASE("a trigger is the conditions that a failure needs, and no others") {
  const auto found = [](const char* id, const Test& fails) {
    const Trigger trigger = find_trigger(parse_case(id), all_capabilities(), 100, fails);
    return fmt::format("{}", fmt::join(names_of(trigger.conditions()), "; "));
  };
  const char* id = "x/bf16/d128/q1-k256-b2-h6x2-br-cap30-alibi/sharp";
  CHECK(found(id, [](const Case&) { return true; }) == "");
  CHECK(found(id, [](const Case& c) { return queries(c) == 1 && keys(c) % 64 == 0; }) ==
        "one query; Sk a multiple of 64");
  CHECK(found(id, [](const Case& c) {
          return c.problem.group() % 2 == 1 && c.problem.group() > 1 && c.problem.softcap > 0;
        }) == "an odd group; a softcap");
  CHECK(found(id, [](const Case& c) {
          return keys(c) > 128 && c.problem.head_size > 64 && c.problem.dtype == DType::bf16;
        }) == "Sk above 128; a head size above 64; bf16");
}

}  // namespace
}  // namespace attncheck::test
