#include "oracle/vector_math.hpp"

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <array>

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oracle/vector_math.cpp"
#include <hwy/foreach_target.h>
// After it.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace attncheck::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Source = MatrixSpan<const double>;

constexpr hn::ScalableTag<double> kAll;
constexpr Index kLanes = hn::MaxLanes(kAll);

// The sums of a tile fill three quarters of the vector registers.
constexpr Index kTileRows = 6;
constexpr Index kTileVectors = kLanes == 8 ? 4 : 2;
constexpr Index kTileColumns = kTileVectors * kLanes;

// The side of a block. A tile's columns of b then fit the first cache, and both blocks the second.
constexpr Index kSide = 128;
// Rows that are a power of two apart would compete for the same lines of the cache.
constexpr Index kPackedStride = kSide + 8;
constexpr Index kLine = 8;
constexpr Index kTermsAtOnce = 4;

template <class T>
MatrixSpan<T> block_of(MatrixSpan<T> m, Index row, Index column) {
  return {m.data + row * m.stride + column, std::min(kSide, m.rows - row),
          std::min(kSide, m.columns - column), m.stride};
}

/// Fetches the blocks that come next, a few lines at a time, while this one is multiplied.
class Prefetcher {
 public:
  void add(Source block) { blocks_.at(count_++) = block; }

  HWY_INLINE void step() {
    if (at_ >= row_end_ && !next_row()) return;
    for (Index n = 0; n < kTermsAtOnce; ++n, at_ += kLine) __builtin_prefetch(at_, 0, 2);
  }

 private:
  HWY_INLINE bool next_row() {
    if (count_ == 0) return false;
    Source& block = blocks_[count_ - 1];
    at_ = block.data;
    row_end_ = at_ + block.columns;
    block.data += block.stride;
    if (--block.rows == 0) --count_;
    return true;
  }

  std::array<Source, 3> blocks_;
  int count_ = 0;
  const double* at_ = nullptr;
  const double* row_end_ = nullptr;
};

HWY_INLINE void copy(const double* from, Index count, double* to) {
  Index n = 0;
  for (; n + kLanes <= count; n += kLanes) hn::StoreU(hn::LoadU(kAll, from + n), kAll, to + n);
  for (; n < count; ++n) to[n] = from[n];
}

/// Element (k, j) of b is here, so that a tile reads its columns in one run.
Index packed_at(Index k, Index j) {
  return j / kTileColumns * kTileColumns * kSide + k * kTileColumns + j % kTileColumns;
}

void pack(Source b, double* to) {
  for (Index k = 0; k < b.rows; ++k) {
    for (Index j = 0; j < b.columns; j += kTileColumns) {
      copy(b.data + k * b.stride + j, std::min(kTileColumns, b.columns - j), to + packed_at(k, j));
    }
  }
}

/// Two columns of four rows at a time.
void pack_transposed(Source b, double* to) {
  const hn::FixedTag<double, 2> two;
  const hn::FixedTag<double, 4> four;
  const Index rows = b.rows / 4 * 4;
  const Index columns = b.columns / 2 * 2;
  for (Index j = 0; j < rows; j += 4) {
    const double* from = b.data + j * b.stride;
    double* out = to + packed_at(0, j);
    for (Index k = 0; k < columns; k += 2, from += 2, out += 2 * kTileColumns) {
      const auto even =
          hn::Combine(four, hn::LoadU(two, from + 2 * b.stride), hn::LoadU(two, from));
      const auto odd =
          hn::Combine(four, hn::LoadU(two, from + 3 * b.stride), hn::LoadU(two, from + b.stride));
      hn::Store(hn::InterleaveLower(four, even, odd), four, out);
      hn::Store(hn::InterleaveUpper(four, even, odd), four, out + kTileColumns);
    }
  }
  for (Index j = 0; j < b.rows; ++j) {
    for (Index k = j < rows ? columns : 0; k < b.columns; ++k) {
      to[packed_at(k, j)] = b.data[j * b.stride + k];
    }
  }
}

struct Tile {
  const double* a;
  Index stride;  // of a
  const double* b;
  Index terms;
  bool add;
};

template <bool Transposed, Index Rows>
HWY_INLINE void multiply_tile(const Tile& tile, double* c, Index stride, Prefetcher& ahead) {
  // The sums stay in registers only if every loop over them is unrolled.
  constexpr Index kSums = Rows * kTileVectors;
  std::array<hn::Vec<decltype(kAll)>, kSums> sums;
  const auto place = [&](Index n) {
    return c + n / kTileVectors * stride + n % kTileVectors * kLanes;
  };
  const auto add_term = [&](Index k) HWY_ATTR {
#pragma GCC unroll 24
    for (Index n = 0; n < kSums; ++n) {
      const Index i = n / kTileVectors;
      const auto x =
          hn::Set(kAll, tile.a[Transposed ? k * kPackedStride + i : i * tile.stride + k]);
      sums[n] = hn::MulAdd(x, hn::Load(kAll, tile.b + k * kTileColumns + n % kTileVectors * kLanes),
                           sums[n]);
    }
  };
#pragma GCC unroll 24
  for (Index n = 0; n < kSums; ++n) sums[n] = hn::Zero(kAll);
  Index k = 0;
  for (; k + kTermsAtOnce <= tile.terms; k += kTermsAtOnce) {
    ahead.step();
#pragma GCC unroll 4
    for (Index n = 0; n < kTermsAtOnce; ++n) add_term(k + n);
  }
  for (; k < tile.terms; ++k) add_term(k);
#pragma GCC unroll 24
  for (Index n = 0; n < kSums; ++n) {
    hn::StoreU(tile.add ? sums[n] + hn::LoadU(kAll, place(n)) : sums[n], kAll, place(n));
  }
}

/// One tile wide.
template <bool Transposed>
HWY_FLATTEN void multiply_strip(Tile tile, MatrixSpan<double> c, Prefetcher& outer) {
  Prefetcher ahead = outer;  // a copy, which the compiler keeps in registers
  const Index step = Transposed ? 1 : tile.stride;
  Index i = 0;
  for (; i + kTileRows <= c.rows; i += kTileRows, tile.a += kTileRows * step) {
    multiply_tile<Transposed, kTileRows>(tile, c.data + i * c.stride, c.stride, ahead);
  }
  for (; i + 2 <= c.rows; i += 2, tile.a += 2 * step) {
    multiply_tile<Transposed, 2>(tile, c.data + i * c.stride, c.stride, ahead);
  }
  if (i < c.rows) multiply_tile<Transposed, 1>(tile, c.data + i * c.stride, c.stride, ahead);
  outer = ahead;
}

struct Scratch {
  HWY_ALIGN std::array<double, kSide * kPackedStride> a;
  HWY_ALIGN std::array<double, kSide * kSide> b;
  HWY_ALIGN std::array<double, kSide * kTileColumns> edge;  // for a strip that is not whole
};

void multiply_block(bool transposed, Source a, bool add, MatrixSpan<double> c, Scratch& scratch,
                    Prefetcher& ahead) {
  const Index terms = transposed ? a.rows : a.columns;
  const auto strip = transposed ? multiply_strip<true> : multiply_strip<false>;
  for (Index j = 0; j < c.columns; j += kTileColumns) {
    double* b = &scratch.b[packed_at(0, j)];
    const Tile tile{transposed ? scratch.a.data() : a.data, a.stride, b, terms, add};
    const Index width = std::min(kTileColumns, c.columns - j);
    if (width == kTileColumns) {
      strip(tile, {c.data + j, c.rows, width, c.stride}, ahead);
      continue;
    }
    // What was left in the spare columns could be subnormal, which is slow.
    for (Index k = 0; k < terms; ++k) {
      std::fill(b + k * kTileColumns + width, b + (k + 1) * kTileColumns, 0);
    }
    double* edge = scratch.edge.data();
    std::fill_n(edge, c.rows * kTileColumns, 0);
    for (Index i = 0; add && i < c.rows; ++i) {
      copy(c.data + i * c.stride + j, width, edge + i * kTileColumns);
    }
    strip(tile, {edge, c.rows, width, kTileColumns}, ahead);
    for (Index i = 0; i < c.rows; ++i) {
      copy(edge + i * kTileColumns, width, c.data + i * c.stride + j);
    }
  }
}

struct Blocks {
  Source a;
  Source b;
  MatrixSpan<double> c;
  bool add = false;
};

void multiply_blocks(Product product, Source a, Source b, MatrixSpan<double> c) {
  const bool a_transposed = product == Product::add_transposed_by;
  const bool b_transposed = product == Product::by_transposed;
  const auto count = [](Index length) { return ceil_div(length, kSide); };
  const Index depth = count(a_transposed ? a.rows : a.columns);
  const Index total = count(c.rows) * depth * count(c.columns);
  const auto blocks = [&](Index n) {
    const Index j = n % count(c.columns) * kSide;
    const Index k = n / count(c.columns) % depth * kSide;
    const Index i = n / count(c.columns) / depth * kSide;
    return Blocks{a_transposed ? block_of(a, k, i) : block_of(a, i, k),
                  b_transposed ? block_of(b, j, k) : block_of(b, k, j), block_of(c, i, j),
                  a_transposed || k > 0};
  };
  for (Index i = 0; depth == 0 && !a_transposed && i < c.rows; ++i) {
    std::fill_n(c.data + i * c.stride, c.columns, 0);
  }

  thread_local const auto kScratch = hwy::MakeUniqueAligned<Scratch>();
  Blocks last;
  for (Index n = 0; n < total; ++n) {
    const Blocks now = blocks(n);
    for (Index i = 0; a_transposed && now.a.data != last.a.data && i < now.a.rows; ++i) {
      copy(now.a.data + i * a.stride, now.a.columns, &kScratch->a[i * kPackedStride]);
    }
    if (now.b.data != last.b.data) {
      (b_transposed ? pack_transposed : pack)(now.b, kScratch->b.data());
    }

    const Blocks next = blocks(std::min(n + 1, total - 1));
    Prefetcher ahead;
    if (next.c.data != now.c.data) ahead.add({next.c.data, next.c.rows, next.c.columns, c.stride});
    if (next.b.data != now.b.data) ahead.add(next.b);
    if (next.a.data != now.a.data) ahead.add(next.a);
    multiply_block(a_transposed, now.a, now.add, now.c, *kScratch, ahead);
    last = now;
  }
}

void exponentiate(std::span<const double> x, double shift, double* to) {
  const auto step = [shift](const double* from, double* out) HWY_ATTR {
    const auto d = hn::LoadU(kAll, from) - hn::Set(kAll, shift);
    const auto lowest = hn::Set(kAll, kLowestExponent);
    // Highway's Exp(NaN) is 0, and its subnormal results are slow.
    const auto e = hn::IfThenZeroElse(d < lowest, hn::Exp(kAll, hn::Max(d, lowest)));
    hn::StoreU(hn::IfThenElse(hn::IsNaN(d), d, e), kAll, out);
  };
  const Index whole = std::ssize(x) / kLanes * kLanes;
  for (Index n = 0; n < whole; n += kLanes) step(&x[n], to + n);
  std::array<double, kLanes> rest{};
  std::ranges::copy(x.subspan(whole), rest.begin());
  step(rest.data(), rest.data());
  std::copy_n(rest.begin(), std::ssize(x) - whole, to + whole);
}

}  // namespace
}  // namespace attncheck::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace attncheck {

HWY_EXPORT(multiply_blocks);
HWY_EXPORT(exponentiate);

void multiply(Product product, MatrixSpan<const double> a, MatrixSpan<const double> b,
              MatrixSpan<double> c) {
  HWY_DYNAMIC_DISPATCH(multiply_blocks)(product, a, b, c);
}

void exponentiate(std::span<const double> x, double shift, double* to) {
  HWY_DYNAMIC_DISPATCH(exponentiate)(x, shift, to);
}

}  // namespace attncheck
#endif
