#include "cases/masks.hpp"

#include "oracle/merge.hpp"
#include "support/errors.hpp"

namespace attncheck {
namespace {

/// The key at a query's own position, if the queries are the last tokens.
Index own_key(Index query, Index queries, Index keys) {
  return std::max<Index>(query + keys - queries, 0);
}

Sees scattered(Index /*queries*/, Index /*keys*/, Random& random) {
  return [&random](Index, Index) { return random.uniform() > 0.3; };
}

Sees right_padding(Index /*queries*/, Index keys, Random& random) {
  const Index length = ceil_div(keys, 8) + random.below(std::max<Index>(keys * 3 / 4, 1));
  return [length](Index, Index key) { return key < length; };
}

// Often more than a tile, so that the first tile that a kernel meets has no visible key.
Sees left_padding(Index /*queries*/, Index keys, Random& random) {
  const Index first = keys / 4 + random.below(std::max<Index>(keys / 2, 1));
  return [first](Index, Index key) { return key >= first; };
}

Sees documents(Index queries, Index keys, Random& random) {
  std::vector<Index> document;
  for (Index n = 0; std::ssize(document) < keys; ++n) {
    document.insert(document.end(), 2 + random.below(ceil_div(keys, 2)), n);
  }
  return [=](Index query, Index key) {
    return document[key] == document[own_key(query, queries, keys)];
  };
}

Sees prefix(Index queries, Index keys, Random& random) {
  const Index length = keys / 4 + random.below(ceil_div(keys, 2));
  return
      [=](Index query, Index key) { return key < length || key <= own_key(query, queries, keys); };
}

// Speculative decoding: a draft token sees the context, itself and its ancestors.
Sees tree(Index queries, Index keys, Random& random) {
  const Index context = std::max<Index>(keys - queries, 0);
  std::vector<Index> parent(keys, -1);
  for (Index key = context + 1; key < keys; ++key) {
    parent[key] = key - 1 - random.below(std::min<Index>(key - context, 4));
  }
  return [=](Index query, Index key) {
    Index ancestor = own_key(query, queries, keys);
    while (key >= context && ancestor > key) ancestor = parent[ancestor];
    return key < context || ancestor == key;
  };
}

Sees chunks(Index queries, Index keys, Random& random) {
  const Index length = 24 * (1 + random.below(3));
  return [=](Index query, Index key) {
    return key / length == own_key(query, queries, keys) / length;
  };
}

template <Index Size>
Sees blocks(Index queries, Index keys, Random& random) {
  const Index columns = ceil_div(keys, Size);
  std::vector<bool> kept(ceil_div(queries, Size) * columns);
  for (auto&& block : kept) block = random.below(2) == 0;
  kept.front() = columns == 1;
  kept.back() = true;
  return [=](Index query, Index key) { return kept[query / Size * columns + key / Size]; };
}

// Rows 64 to 127 are a whole tile of queries.
Sees whole_rows(Index /*queries*/, Index /*keys*/, Random& /*random*/) {
  return [](Index query, Index) { return query % 3 != 1 && query / 64 != 1; };
}

constexpr auto kPatterns = std::to_array<MaskPattern>({
    {"random", "each key is hidden with probability 0.3", scattered},
    {"padding", "the last keys of each sequence are hidden", right_padding},
    {"lowest", "the same, but a bias has its type's lowest finite value there", right_padding,
     true},
    {"left", "the first keys of each sequence are hidden", left_padding},
    {"documents", "a query sees only its own document", documents},
    {"prefix", "causal, but every query sees a prefix", prefix},
    {"tree", "a query sees the context, and its ancestors among the last keys", tree},
    {"chunks", "a query sees only its own chunk", chunks},
    {"blocks16", "half the tiles of 16 by 16 are hidden", blocks<16>},
    {"blocks64", "half the tiles of 64 by 64 are hidden", blocks<64>},
    {"blocks128", "half the tiles of 128 by 128 are hidden", blocks<128>},
    {"rows", "every third row sees nothing, and nor do rows 64 to 127", whole_rows},
});

/// A mask that all queries share is that of the last one.
Tensor draw_mask(const MaskPattern& pattern, const Shape& shape, const Shape& scores,
                 Random& random) {
  Tensor mask(shape);
  for_each_position({shape.batch, shape.heads, 1, 1}, [&](const Position& head) {
    const Sees sees = pattern.draw(scores.rows, scores.columns, random);
    for_each_position({1, 1, shape.rows, shape.columns}, [&](const Position& at) {
      const Index query = shape.rows == 1 ? scores.rows - 1 : at.row;
      mask[{head.batch, head.head, at.row, at.column}] = double(sees(query, at.column));
    });
  });
  return mask;
}

/// Shows a key to each query that has none, or to the last query alone if no query has one. A case
/// in which nothing is seen would be no evidence.
void mend(const Problem& p, bool every_row, Tensor& mask) {
  std::vector<Position> empty;  // the last key that each such row could see
  bool any_is_seen = false;
  for_each_position(p.row_shape(), [&](Position at) {
    const Range keys = p.visible_keys(at);
    bool sees = false;
    for (at.column = keys.begin; at.column < keys.end && !sees; ++at.column) {
      sees = mask.broadcast(at) != 0;
    }
    any_is_seen |= sees;
    --at.column;
    if (!sees && !keys.empty()) empty.push_back(at);
  });
  if (!every_row && (any_is_seen || empty.empty())) return;
  for (const Position& at : std::span(empty).last(every_row ? empty.size() : 1)) {
    mask.broadcast(at) = 1;
  }
}

}  // namespace

std::span<const MaskPattern> all_mask_patterns() {
  return kPatterns;
}

const MaskPattern& mask_pattern_named(std::string_view name) {
  const auto* found = std::ranges::find(kPatterns, name, &MaskPattern::name);
  if (found == kPatterns.end()) {
    throw InputError("there is no mask pattern '{}'; `attncheck list --patterns` names them", name);
  }
  return *found;
}

void hide_keys(const Setup& setup, Random& random, Inputs& inputs) {
  const Problem& p = setup.problem;
  if ((!p.mask && setup.hide.empty()) || p.score_shape().size() == 0) return;
  const MaskPattern& pattern =
      setup.hide.empty() ? kPatterns.front() : mask_pattern_named(setup.hide);
  const Shape shape = shape_of(p, p.mask ? Operand::mask : Operand::bias);
  const Shape scores = as_called(p).score_shape();
  Tensor mask = draw_mask(pattern, p.is_merge() ? scores : shape, scores, random);
  mask.reshape(shape);
  // Correct kernels differ on a row that a finite bias hides whole.
  mend(p, setup.keeps_a_key || (pattern.is_finite && !p.mask), mask);
  if (p.mask) {
    inputs[Operand::mask] = std::move(mask);
    return;
  }
  const double hidden = pattern.is_finite ? -format_of(dtype_of(p, Operand::bias)).max : -HUGE_VAL;
  for_each_position(shape, [&](const Position& at) {
    if (mask[at] == 0) inputs[Operand::bias][at] = hidden;
  });
}

}  // namespace attncheck
