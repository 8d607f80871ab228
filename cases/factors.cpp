#include "cases/factors.hpp"

#include "cases/patterns.hpp"
#include "cases/sequences.hpp"
#include "oracle/merge.hpp"
#include "support/errors.hpp"

namespace attncheck {
namespace {

using Tokens = std::vector<std::string_view>;

/// Numbers or parts of an id that are drawn equally often.
template <class T>
struct Weighted {
  Index weight;
  std::vector<T> values;
};

template <class T, class Set>
Factor levels(const std::vector<Weighted<T>>& groups, Set set) {
  Factor factor;
  for (const auto& [weight, values] : groups) {
    for (const T& value : values) factor.push_back({[=](Case& c) { set(c, value); }, weight});
  }
  return factor;
}

Factor tokens(const std::vector<Weighted<std::string_view>>& groups) {
  return levels(groups, apply_tokens);
}

/// A feature that about one case in six has, with any of these values.
Factor feature(Edit drop, const Tokens& values) {
  constexpr Index kOdds = 5;
  Factor factor{{std::move(drop), std::max<Index>(kOdds * std::ssize(values), 1)}};
  for (Level& level : tokens({{1, values}})) factor.push_back(std::move(level));
  return factor;
}

Factor feature(void (*set)(Problem&, bool)) {
  return levels<bool>({{5, {false}}, {1, {true}}}, [set](Case& c, bool on) { set(c.problem, on); });
}

/// The values of an option that are tried, beside its neutral one.
Tokens values_of(const Option& option) {
  static const std::map<std::string_view, Tokens> kValues{
      {"window", {"w9,3", "w15,0", "w12,x", "w40,9", "w64,x", "wx,5"}},
      {"scale", {"scale0.05", "scale0.2"}},
      {"softcap", {"cap5", "cap30"}},
      {"splits", {"split2", "split3", "split5", "split8"}},
      {"chunk", {"chunk12", "chunk24", "chunk64"}},
      {"dropout", {"drop0.1", "drop0.3"}},
      {"bias_gradient", {"dbias-bias.bhqk", "dbias-bias.hqk"}},
      {"sink_gradient", {"sinks-dsinks"}},
      {"page_size", {"page1", "page16", "page32", "page48", "page64", "page128", "page256"}},
      // The type decides these, or the declaration does.
      {"descales", {}},
      {"scalar_descales", {}},
      {"v_in_k", {}}};
  const auto found = kValues.find(option.name);
  return found == kValues.end() ? Tokens{option.token} : found->second;
}

void add_features(std::vector<Factor>& all) {
  for (const Option& option : all_options()) {
    if (option.name == "causal") continue;
    all.push_back(feature([&option](Case& c) { option.drop(c.problem); }, values_of(option)));
  }
  all.push_back(feature([](Case& c) { c.problem.mask.reset(); },
                        {"mask.qk-hide.random", "mask.bhqk-hide.random", "mask.bqk-hide.random"}));
  all.push_back(feature([](Case& c) { c.problem.bias.reset(); },
                        {"bias.bhqk", "bias.hqk", "bias.qk", "bias.bqk-hide.random"}));
  all.push_back({{[](Case& c) { c.hide.clear(); }, 0}});
  all.push_back(feature(set_used_lengths));
  all.push_back(feature(set_packed));
  all.push_back({{[](Case& c) { c.placement.huge_padding = false; }, 0}});
  all.push_back(tokens({{4, {"bshd"}}, {1, {"bhsd", "strided", "expanded"}}}));
  all.push_back(levels<Causal>({{2, {Causal::none, Causal::bottom_right}}, {1, {Causal::top_left}}},
                               [](Case& c, Causal mask) { c.problem.causal = mask; }));
}

Factor patterns() {
  return levels<std::string_view>(
      {{16, {"normal"}},
       {3, {"low-scores", "shifted"}},
       {1, {"sharp", "flat", "rising", "large-v", "very-low-scores", "very-high-scores"}},
       {0, {"tiny-sum", "falling"}}},
      [](Case& c, std::string_view name) { c.pattern = name; });
}

Factor head_sizes(const Capabilities& subject) {
  const auto weight = [](HeadSize size) -> Index {
    if (!size.is_square()) return 3;
    if (size.qk == 64 || size.qk == 128) return 20;
    return size.qk % 32 == 0 || size.qk == 80 ? 6 : 1;
  };
  Factor factor;
  for (const HeadSize size : subject.head_sizes) {
    factor.push_back({[size](Case& c) { resize_head(c.problem, size); }, weight(size)});
  }
  return factor;
}

// A wrong index of a KV head shows only where there are two. The large counts are those of models.
Factor heads() {
  return tokens({{6, {"h2", "h4x2", "h6x2", "h8x2"}},
                 {3, {"h1", "h3", "h10x2", "h12x2", "h14x2", "h16x2", "h4x1", "h8x1"}},
                 {1, {"h2x1",  "h3x1",  "h4",    "h8",     "h12",    "h9x3",  "h16x8",
                      "h24x2", "h32x2", "h32",   "h32x8",  "h28x4",  "h40x8", "h16x1",
                      "h32x1", "h64x8", "h64x1", "h128x1", "h128x8", "h96x8", "h12x4"}}});
}

Factor lengths(Index Lengths::* side, const std::vector<Weighted<Index>>& groups) {
  const auto change = [side](Case& c, const auto& length_from) {
    Lengths longest = longest_lengths(c.problem);
    longest.*side = std::max<Index>(length_from(longest), 1);
    set_longest_lengths(c.problem, longest);
  };
  Factor factor = levels(groups, [=](Case& c, Index n) { change(c, [n](Lengths) { return n; }); });
  // These keep a case near its own length, however long that is.
  for (const Index quarters : {2, 3, 4}) {
    factor.push_back(
        {[=](Case& c) { change(c, [=](Lengths old) { return old.*side * quarters / 4; }); }, 0});
  }
  if (side == &Lengths::keys) {
    factor.push_back({[=](Case& c) { change(c, [](Lengths old) { return old.queries; }); }, 6});
  }
  return factor;
}

}  // namespace

Factors factors_of(const Capabilities& subject) {
  Factors factors{
      .queries = lengths(&Lengths::queries, {{12, {1}},
                                             {4, {64, 65, 128}},
                                             {2, {2, 4, 8, 16, 129}},
                                             {1,
                                              {3, 5, 15, 17, 31, 32, 33, 48, 63, 96, 100, 127, 192,
                                               193, 200, 256, 257, 384, 512}}}),
      .keys = lengths(&Lengths::keys, {{6, {64, 128, 256}},
                                       {2, {33, 50, 65, 100, 129, 512}},
                                       {1, {1,   2,   3,   15,  16,   17,   24,   32,  48,  63,
                                            96,  127, 160, 192, 200,  255,  257,  300, 320, 384,
                                            513, 511, 700, 768, 1024, 1025, 2048, 4096}}})};
  std::vector<Factor>& all = factors.others;
  if (!subject.has(Feature::merge)) add_features(all);
  all.push_back(patterns());
  all.push_back(levels<Types>({{1, types_of(subject)}}, [&subject](Case& c, const Types& types) {
    set_types(c.problem, types, subject);
  }));
  if (subject.configurations > 0) {
    Factor& factor = all.emplace_back();
    for (Index n = 1; n <= subject.configurations; ++n) {
      factor.push_back({[n](Case& c) { c.configuration = n; }});
    }
  }
  all.push_back(head_sizes(subject));
  all.push_back(levels<Index>({{12, {1}}, {6, {2}}, {1, {3, 4, 8, 16, 33, 64}}},
                              [](Case& c, Index n) { set_sequence_count(c.problem, n); }));
  all.push_back(heads());
  return factors;
}

std::optional<Case> edited(Case c, const Edit& edit, const Capabilities& subject) {
  c.problem = as_called(c.problem);  // fitting makes a merge of it again
  edit(c);
  static_cast<Setup&>(c) = fit(c, subject);
  if (!c.problem.alibi_slopes.empty()) c.problem.alibi_slopes = standard_slopes(c.problem);
  try {
    validate(c);
  } catch (const InputError&) {
    return std::nullopt;
  }
  return c;
}

// A kernel works in whole tiles, and a block costs something however few keys it has. The figures
// are fitted to measured times, for one channel of a tile.
double cost_of(const Setup& setup, const Capabilities& subject) {
  constexpr Index kTile = 64;
  constexpr double kPerCase = 12;
  constexpr double kPerBlock = 0.016;
  constexpr double kForward = 0.008;
  constexpr double kBackward = 0.03;
  const Problem p = as_called(setup.problem);
  const auto [queries, keys] = longest_lengths(p);
  const auto tiles = double(ceil_div(keys, kTile));
  const double forward = kPerBlock * double(1 + p.splits) + kForward * tiles;
  const bool has_backward = subject.has(Feature::backward) && !p.is_forward_only();
  double block = (forward + (has_backward ? kBackward * tiles : 0)) * (p.deterministic ? 2 : 1);
  // The keep mask is recovered Dv keys at a time, and again with another seed.
  if (p.dropout > 0) block += forward * double(ceil_div(keys, p.value_size) + 1);
  return kPerCase + block * double(p.sequences() * p.heads * ceil_div(queries, kTile) *
                                   round_up(std::max(p.head_size, p.value_size), 32));
}

}  // namespace attncheck
