#include "cases/conditions.hpp"

#include <fmt/format.h>

#include <bit>
#include <functional>

#include "cases/limits.hpp"
#include "cases/patterns.hpp"
#include "cases/sequences.hpp"
#include "oracle/merge.hpp"
#include "support/errors.hpp"

namespace attncheck {
namespace {

using enum Crossing;
using Kind = Placement::Kind;

/// A case as its kernel sees it.
struct Call {
  const Case& c;
  Problem p = as_called(c.problem);
  Lengths longest = longest_lengths(p);
};

using Quantity = std::function<Index(const Call&)>;
using Test = std::function<bool(Index)>;

/// The numbers for which a test becomes a condition, and those of them that are crossed.
struct Numbers {
  std::vector<Index> all;
  std::vector<Index> fine;
  std::vector<Index> main;
};

class Table {
 public:
  /// The conditions that are added next test this quantity.
  void about(std::string_view name, Quantity quantity) {
    about_ = name;
    quantities.push_back(std::move(quantity));
  }

  void add(std::string name, Crossing crossing, Test test) {
    conditions.push_back({std::move(name), about_, crossing, is_shape});
    tests.emplace_back(quantities.size() - 1, std::move(test));
  }

  void is(Index value, std::string name, Crossing crossing = none) {
    add(std::move(name), crossing, [value](Index x) { return x == value; });
  }

  /// A condition for each number n, which `words` has a place for.
  void each(const char* words, bool (*test)(Index x, Index n), const Numbers& numbers) {
    for (const Index n : numbers.all) {
      const Crossing crossing = std::ranges::count(numbers.fine, n) > 0 ? fine : none;
      add(fmt::format(fmt::runtime(words), n),
          std::ranges::count(numbers.main, n) > 0 ? main : crossing,
          [test, n](Index x) { return test(x, n); });
    }
  }

  /// A condition that needs no number.
  void flag(std::string_view name, Crossing crossing, Quantity holds) {
    about(name, std::move(holds));
    is(1, std::string(name), crossing);
  }

  bool is_shape = true;
  std::vector<Condition> conditions;
  std::vector<Quantity> quantities;
  std::vector<std::pair<std::size_t, Test>> tests;  // for each condition, with its quantity

 private:
  std::string_view about_;
};

constexpr auto kEqual = [](Index x, Index n) { return x == n; };
constexpr auto kAtMost = [](Index x, Index n) { return x <= n; };
constexpr auto kAbove = [](Index x, Index n) { return x > n; };
constexpr auto kAtLeast = [](Index x, Index n) { return x >= n; };
constexpr auto kMultiple = [](Index x, Index n) { return x % n == 0; };
constexpr auto kNoMultiple = [](Index x, Index n) { return x % n != 0; };
constexpr auto kOnePast = [](Index x, Index n) { return x > n && x % n == 1; };
constexpr auto kOneShort = [](Index x, Index n) { return x % n == n - 1; };

bool is_power_of_two(Index x) {
  return std::has_single_bit(static_cast<std::uint64_t>(x));
}

void add_queries(Table& t) {
  t.about("Sq", [](const Call& call) { return call.longest.queries; });
  t.is(1, "one query", main);
  t.add("more than one query", none, [](Index x) { return x > 1; });
  t.add("2 to 16 queries", main, [](Index x) { return 1 < x && x <= 16; });
  t.add("2 to 4 queries", fine, [](Index x) { return 1 < x && x <= 4; });
  t.add("17 to 63 queries", fine, [](Index x) { return 16 < x && x < 64; });
  t.each("Sq a multiple of {}", kMultiple, {{2, 16, 32, 64, 128, 256}, {128}, {64}});
  t.each("Sq no multiple of {}", kNoMultiple, {{2, 16, 32, 64, 128, 256}});
  t.each("Sq one more than a multiple of {}", kOnePast, {{16, 32, 64, 128}, {}, {64}});
  t.each("Sq one less than a multiple of {}", kOneShort, {{16, 64}});
  t.each("Sq at most {}", kAtMost, {{4, 8, 16, 32, 64, 128, 256}});
  t.each("Sq above {}", kAbove, {{4, 8, 16, 32, 64, 128, 256, 1024}, {128}});
}

void add_keys(Table& t) {
  t.about("Sk", [](const Call& call) { return call.longest.keys; });
  t.is(1, "one key");
  t.add("more than one key", none, [](Index x) { return x > 1; });
  t.each("Sk a multiple of {}", kMultiple, {{2, 16, 32, 64, 128, 256, 512}, {512}, {64, 256}});
  t.each("Sk no multiple of {}", kNoMultiple, {{2, 8, 16, 32, 64, 128, 256}, {}, {16}});
  t.each("Sk one more than a multiple of {}", kOnePast, {{16, 32, 64, 128}, {64}});
  t.each("Sk one less than a multiple of {}", kOneShort, {{16, 64}});
  t.each("Sk at most {}", kAtMost, {{16, 32, 64, 128, 256, 512}, {16, 64}});
  t.each("Sk above {}", kAbove, {{16, 32, 64, 128, 256, 512, 1024, 2048, 32767}, {256}});

  t.about("Sq - Sk", [](const Call& call) { return call.longest.queries - call.longest.keys; });
  t.is(0, "Sq = Sk", fine);
  t.add("Sq > Sk", fine, [](Index x) { return x > 0; });
  t.add("Sq < Sk", none, [](Index x) { return x < 0; });
  t.add("Sq unlike Sk", none, [](Index x) { return x != 0; });
  t.add("Sq at least Sk", none, [](Index x) { return x >= 0; });
}

void add_heads(Table& t) {
  t.about("the group", [](const Call& call) { return call.p.group(); });
  t.is(1, "no grouped heads", main);
  t.add("grouped heads", none, [](Index x) { return x > 1; });
  t.each("a group of {}", kEqual,
         {{2, 3, 4, 5, 6, 7, 8, 12, 16, 32, 64, 128}, {2, 4, 5, 6, 7, 8, 16}, {3}});
  t.add("a group that is a power of two", main,
        [](Index x) { return x > 1 && is_power_of_two(x); });
  t.add("a group that is no power of two", none, [](Index x) { return !is_power_of_two(x); });
  t.add("an odd group", none, [](Index x) { return x > 1 && x % 2 == 1; });
  t.each("a group of {} or more", kAtLeast, {{3, 4, 5, 8, 9, 16, 32}, {32}});

  t.about("the heads", [](const Call& call) { return call.p.heads; });
  t.is(1, "one head");
  t.add("more than one head", none, [](Index x) { return x > 1; });
  t.each("more than {} heads", kAbove, {{2, 4, 8, 16, 32, 64}, {}, {8}});
  t.add("32 heads or more", fine, [](Index x) { return x >= 32; });

  t.about("the KV heads", [](const Call& call) { return call.p.kv_heads; });
  t.is(1, "one KV head", fine);
  t.add("more than one KV head", none, [](Index x) { return x > 1; });
  t.each("{} KV heads or more", kAtLeast, {{3, 4, 8}, {4}});

  t.about("the batch", [](const Call& call) { return call.p.sequences(); });
  t.is(1, "one sequence");
  t.add("more than one sequence", main, [](Index x) { return x > 1; });
  t.each("{} sequences or more", kAtLeast, {{3, 4, 8, 16, 32, 64}, {4, 16}});
}

void add_head_sizes(Table& t) {
  t.about("the head size", [](const Call& call) { return call.p.head_size; });
  Numbers sizes{{}, {32, 80, 96, 192, 256}, {64, 128}};
  for (Index size = 8; size <= 256; size += 8) sizes.all.push_back(size);
  sizes.all.insert(sizes.all.end(), {512, 576});
  t.each("head size {}", kEqual, sizes);
  t.each("a head size of at most {}", kAtMost, {{16, 32, 64, 96, 128, 192}, {}, {32}});
  t.each("a head size above {}", kAbove, {{16, 32, 64, 96, 128, 192, 256}, {}, {128}});
  t.each("a head size that is no multiple of {}", kNoMultiple, {{16, 32, 64}, {16}});
  t.add("a head size that is no power of two", none, [](Index x) { return !is_power_of_two(x); });
  t.flag("Dv unlike D", fine,
         [](const Call& call) { return call.p.head_size != call.p.value_size; });
}

void add_masks(Table& t) {
  t.about("the causal mask", [](const Call& call) { return Index(call.p.causal); });
  t.is(Index(Causal::none), "no causal mask", main);
  t.add("a causal mask", none, [](Index x) { return Causal(x) != Causal::none; });
  t.is(Index(Causal::bottom_right), "a bottom-right causal mask", main);
  t.is(Index(Causal::top_left), "a top-left causal mask", main);
  t.flag("a window", main, [](const Call& call) { return call.p.window.limited(); });
  t.flag("a window with a left side", none,
         [](const Call& call) { return call.p.window.left >= 0; });
  t.flag("a window with a right side", none,
         [](const Call& call) { return call.p.window.right >= 0; });
  t.flag("chunks", main, [](const Call& call) { return call.p.chunk > 0; });
  t.flag("a boolean mask", main, [](const Call& call) { return call.p.mask.has_value(); });
  t.flag("a bias", main, [](const Call& call) { return call.p.bias.has_value(); });
  t.flag("a mask or a bias that hides keys", none,
         [](const Call& call) { return call.p.mask || !call.c.hide.empty(); });
  t.flag("rows that see no key", none, [](const Call& call) { return has_empty_rows(call.p); });
}

void add_options(Table& t) {
  struct Row {
    std::string_view option;
    std::string_view name;
    Crossing crossing;
  };
  constexpr auto kRows = std::to_array<Row>({
      {"scale", "a scale other than D^-1/2", main},
      {"softcap", "a softcap", main},
      {"alibi", "ALiBi", main},
      {"splits", "forced splits", main},
      {"deterministic", "deterministic mode", main},
      {"dropout", "dropout", main},
      {"sinks", "sinks", main},
      {"sink_gradient", "dSinks", fine},
      {"bias_gradient", "dBias", fine},
      {"descales", "descales", fine},
      {"page_size", "pages", main},
      {"shared_pages", "shared pages", none},
      {"left_padding", "left padding", main},
      {"cache_slots", "cache slots", main},
      {"append", "appending", main},
      {"evicted", "evicted keys", none},
      {"v_in_k", "V inside K", none},
  });
  for (const Row& row : kRows) {
    const Option& option = option_named(row.option);
    t.flag(row.name, row.crossing, [&option](const Call& call) { return option.is_used(call.p); });
  }
  t.flag("a packed batch", main, [](const Call& call) { return call.p.packed(); });
  t.flag("used lengths", main, [](const Call& call) { return !call.p.seqused_k.empty(); });

  t.about("the page size", [](const Call& call) { return call.p.cache.page; });
  t.is(1, "pages of one row");
  t.each("pages of under {} rows", [](Index x, Index n) { return 0 < x && x < n; },
         {{16, 32, 64, 128, 256}, {64}});
  t.each("pages of {} rows or more", kAtLeast, {{16, 64, 128}, {64}});
  t.add("a page size that is no power of two", none,
        [](Index x) { return x > 0 && !is_power_of_two(x); });

  t.about("the splits", [](const Call& call) { return call.p.splits; });
  t.add("more than one split", none, [](Index x) { return x > 1; });
  t.each("more than {} splits", kAbove, {{4, 32}});
}

void add_storage(Table& t) {
  t.about("the type", [](const Call& call) { return Index(call.p.dtype); });
  for (const DType type : kKernelTypes) t.is(Index(type), std::string(name_of(type)), main);
  t.add("a type of 16 bits", none, [](Index x) { return bytes_of(DType(x)) == 2; });
  t.flag("an FP8 cache", main, [](const Call& call) { return call.p.quantised(); });

  t.about("the layout", [](const Call& call) { return Index(call.c.placement.kind); });
  t.is(Index(Kind::bshd), "the layout bshd");
  t.is(Index(Kind::bhsd), "the layout bhsd", fine);
  t.add("a layout other than bshd", none, [](Index x) { return Kind(x) != Kind::bshd; });
  t.is(Index(Kind::strided), "strided tensors", main);
  t.is(Index(Kind::far), "a stride past 2^31 elements");
  t.add("tensors that are not contiguous", none, [](Index x) { return Kind(x) > Kind::bhsd; });
  t.flag("K and V with a head stride of 0", main, [](const Call& call) {
    return call.c.placement.kind == Kind::expanded && call.p.kv_heads > 1;
  });
  t.flag("huge values around the inputs", none,
         [](const Call& call) { return call.c.placement.huge_padding; });
}

void add_patterns(Table& t) {
  t.about("the scores", [](const Call& call) { return pattern_named(call.c.pattern).level; });
  t.add("scores far below 0", main, [](Index x) { return x <= -200; });
  t.add("scores far above 0", main, [](Index x) { return x >= 200; });
  t.add("scores far from 0", none, [](Index x) { return std::abs(x) >= 200; });
  t.add("scores well below 0", none, [](Index x) { return x <= -20; });
  t.add("scores below -50,000", fine, [](Index x) { return x < -50'000; });
  t.add("scores above 50,000", fine, [](Index x) { return x > 50'000; });
  t.add("scores beyond 50,000 in size", none, [](Index x) { return std::abs(x) > 50'000; });

  const std::span<const Pattern> patterns = all_patterns();
  t.about("the scores", [patterns](const Call& call) {
    return &pattern_named(call.c.pattern) - patterns.data();
  });
  t.add("values that are not unit normal", none, [](Index x) { return x > 0; });
  for (Index n = 1; n < std::ssize(patterns); ++n) {
    const std::string_view name = patterns[n].name;
    const bool is_crossed = name == "rising" || name == "flat" || name == "large-v";
    t.is(n, fmt::format("the pattern {}", name), is_crossed ? fine : none);
  }
}

void add_configurations(Table& t) {
  t.about("the configuration", [](const Call& call) { return call.c.configuration; });
  Numbers numbers;
  for (Index n = 1; n <= 24; ++n) numbers.all.push_back(n);
  t.each("autotune configuration {}", kEqual, numbers);
}

const Table& table() {
  static const Table kTable = [] {
    Table t;
    for (const auto add : {add_queries, add_keys, add_heads, add_head_sizes}) add(t);
    t.is_shape = false;
    for (const auto add : {add_masks, add_options, add_storage, add_patterns, add_configurations}) {
      add(t);
    }
    return t;
  }();
  return kTable;
}

}  // namespace

std::span<const Condition> all_conditions() {
  return table().conditions;
}

Conditions conditions_of(const Case& c) {
  const Table& t = table();
  const Call call{c};
  std::vector<Index> values(t.quantities.size());
  std::ranges::transform(t.quantities, values.begin(),
                         [&](const Quantity& of) { return of(call); });
  Conditions met;
  for (std::size_t n = 0; n < t.tests.size(); ++n) {
    const auto& [quantity, test] = t.tests[n];
    met.set(n, test(values[quantity]));
  }
  return met;
}

Conditions conditions_named(const std::vector<std::string>& names) {
  const std::span<const Condition> all = all_conditions();
  Conditions conditions;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(all, name, &Condition::name);
    if (found == all.end()) throw InputError("there is no condition '{}'", name);
    conditions.set(found - all.begin());
  }
  return conditions;
}

std::vector<std::size_t> members_of(const Conditions& conditions) {
  std::vector<std::size_t> members;
  for (std::size_t n = 0; n < conditions.size(); ++n) {
    if (conditions[n]) members.push_back(n);
  }
  return members;
}

std::vector<std::string> names_of(const Conditions& conditions) {
  std::vector<std::string> names;
  for (const std::size_t n : members_of(conditions)) names.push_back(all_conditions()[n].name);
  return names;
}

}  // namespace attncheck
