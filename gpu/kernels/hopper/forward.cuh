// The forward pass: Algorithm 2 of the FlashAttention-3 paper.
//
// A producer warpgroup has TMA load the tiles. Each consumer warpgroup owns 64 queries, and works
// out the softmax of one tile of keys while the tensor cores add the last one's P V to O.
#pragma once

#include "../softmax.cuh"
#include "tiling.cuh"

namespace fa3 {

using fa2::Accumulator;

template <class Tiling>
__device__ inline void produce(const Tiling& shared, const Work<Tiling>& work,
                               const TensorMaps& maps) {
  const auto& v_target = Tiling::kIsFloat8 ? shared.v_as_loaded : shared.v;
  const auto load = [&](int n) {
    if (!leads_warpgroup() || n >= work.tiles) return;
    shared.k.load(n, maps.k, {0, n * Tiling::kKeys, work.kv_head, work.b});
    v_target.load(n, maps.v, {work.first_channel, n * Tiling::kKeys, work.kv_head, work.b});
  };
  if (work.tiles == 0 || (!Tiling::kIsFloat8 && !leads_warpgroup())) return;
  for (int consumer = 0; consumer < kConsumers && leads_warpgroup(); ++consumer) {
    shared.q(consumer).load(maps.q, {0, work.first_row_of(consumer), work.head, work.b},
                            shared.q_full(consumer));
  }
  load(0);
#pragma unroll 1
  for (int n = 0; n < work.tiles; ++n) {
    load(n + 1);
    if constexpr (Tiling::kIsFloat8) {
      __syncwarp();
      transpose(shared.v_as_loaded.await_full(n), shared.v.await_empty(n));
      fence_async_proxy();  // wgmma reads what was written, and TMA overwrites what was read
      sync_warpgroup(0);
      if (leads_warpgroup()) shared.v.full(n).arrive();
      shared.v_as_loaded.release(n);
    }
  }
}

/// The factor for each of a thread's two rows, which the softmax multiplies in place of O.
struct Rescale {
  float factors[2] = {1, 1};

  template <class Visit>
  __device__ void for_each(const Visit& visit) {
    visit(0, 0, factors[0]);
    visit(1, 0, factors[1]);
  }
};

template <class Tiling>
class Consumer {
  using T = typename Tiling::Input;
  static constexpr int kKeys = Tiling::kKeys;
  static constexpr int kChannels = Tiling::kChannels;
  static constexpr int kDepth = 32 / sizeof(T);  // of one wgmma
  using Weights =
      std::conditional_t<Tiling::kIsFloat8, Float8Weights<kKeys>, fa2::Rounded<T, 16, kKeys>>;

 public:
  __device__ Consumer(const Tiling& shared, const Work<Tiling>& work, const attncheck_call& call,
                      int number)
      : shared_(shared),
        work_(work),
        call_(call),
        number_(number),
        first_row_(work.first_row_of(number) + fa2::warp_id() % 4 * 16),
        scale_(call.scale * fa2::kLog2e * descale(work, call.q_descale) *
               descale(work, call.k_descale)) {}

  __device__ void attend() {
    if (work_.tiles == 0) return;
    shared_.q_full(number_).wait_for(0);
    start_scores(0);
    await_products<0>(s_);
    shared_.k.release(0);
    weigh(0);
    round_weights();
#pragma unroll 1
    for (int n = 1; n < work_.tiles; ++n) {
      start_scores(n);
      start_output(n - 1);
      await_products<1>(s_);
      shared_.k.release(n);
      const Rescale rescale = weigh(n);
      await_output();
      shared_.v.release(n - 1);
      o_.for_each([&](int r, int, float& x) { x *= rescale.factors[r]; });
      round_weights();
    }
    start_output(work_.tiles - 1);
    await_output();
  }

  __device__ void write_results(const TensorMaps& maps) {
    const Work<Tiling> work(call_, fa2::fresh_block_id());
    softmax_.finish();
    const float gain = descale(work, call_.v_descale) / (Tiling::kIsFloat8 ? kWeightGain : 1);
    const float factors[] = {gain * fa2::normaliser(softmax_.l[0]),
                             gain * fa2::normaliser(softmax_.l[1])};
    o_.for_each([&](int r, int, float& x) { x *= factors[r]; });
    const auto [row, m, l] = softmax_.share();
    if (row < 16 && first_row_ + row < call_.queries && work.first_channel == 0) {
      call_.lse[work.sequence.first_row(call_, work.head) + first_row_ + row] =
          fa2::log_sum_exp(m, l);
    }

    const fa2::Rounded<typename Tiling::Output, 16, kChannels> rounded(o_);
    const auto tile = shared_.o(number_);
    const int lane = fa2::lane_id();
    unrolled<kChannels, 16>([&](auto channel) {
      store_matrices(tile.at(first_row_ % kConsumerRows + lane % 16, channel + lane / 16 * 8),
                     rounded.piece(0, channel));
    });
    fence_async_proxy();
    sync_warpgroup(1 + number_);
    if (!leads_warpgroup()) return;
    tile.store(maps.o, {work.first_channel, work.first_row_of(number_), work.head, work.b});
    await_sources_of_stores();
  }

 private:
  [[nodiscard]] __device__ float descale(const Work<Tiling>& work, const float* table) const {
    return Tiling::kIsFloat8 && table ? table[work.b * call_.kv_heads + work.kv_head] : 1;
  }

  /// S = Q K'
  __device__ void start_scores(int n) {
    const auto q = shared_.q(number_);
    const auto k = shared_.k.await_full(n);
    fence_registers();
    unrolled<Tiling::kHeadSize, kDepth>([&](auto d) {
      start_product<T, kKeys, d != 0>(s_.pieces[0], q.descriptor().after(q.offset_of(d)),
                                      k.descriptor().after(k.offset_of(d)));
    });
    commit_products();
  }

  /// O += P V. An FP8 accumulator has only 13 bits, so there each tile gets a sum of its own.
  __device__ void start_output(int n) {
    constexpr int kWidth = kChannels == 64 ? 64 : 128;
    const auto v = shared_.v.await_full(n);
    fence_registers();
    unrolled<kKeys, kDepth>([&](auto key) {
      const Quad& p = p_.pieces[0][key / kDepth];
      if constexpr (Tiling::kIsFloat8) {
        start_product<T, kWidth, key != 0>(of_tile_.pieces[0], p, v.descriptor().after(key));
      } else {
        unrolled<kChannels, kWidth>([&](auto d) {
          start_product<T, kWidth, true>(&o_.pieces[0][d / 8], p,
                                         v.descriptor().after(v.offset_of(d) + key * kPanelWidth));
        });
      }
    });
    commit_products();
  }

  __device__ void await_output() {
    if constexpr (Tiling::kIsFloat8) {
      await_products<0>(of_tile_);
      o_.for_each([&](int r, int c, float& x) { x += of_tile_(r, c); });
    } else {
      await_products<0>(o_);
    }
  }

  /// Turns S into P, and returns what brings O to the new maximum.
  __device__ Rescale weigh(int n) {
    // Not fused into the subtraction of the maximum, for the reason that Scoring::scaled gives.
    s_.for_each([&](int, int, float& x) { x = __fmul_rn(x, scale_); });
    const fa2::Sequence& sequence = work_.sequence;
    const fa2::Range keys{n * kKeys, (n + 1) * kKeys};
    // Keys past the end were loaded as zeros, and a score of 0 can outweigh every real one.
    if (keys.end > sequence.keys || sequence.hides_late_keys({first_row_, first_row_ + 16}, keys)) {
      s_.for_each([&](int r, int c, float& x) {
        const int last = min(first_row_ + s_.row(r) + sequence.upper, sequence.keys - 1);
        if (s_.column_step(c) > last - keys.begin - s_.column(0)) x = -INFINITY;
      });
    }
    Rescale rescale;
    softmax_.step(s_, rescale);
    return rescale;
  }

  __device__ void round_weights() {
    p_ = Weights(s_);
    for (Quad& piece : p_.pieces[0]) {
      for (uint32_t& word : piece.r) asm volatile("" : "+r"(word)::"memory");  // as pin() does
    }
    pin(o_);
  }

  const Tiling& shared_;
  const Work<Tiling>& work_;
  const attncheck_call& call_;
  int number_;
  int first_row_;  // of the warp
  float scale_;
  Accumulator<16, kKeys> s_;
  Weights p_;
  Accumulator<16, kChannels> o_;
  Accumulator<16, kChannels> of_tile_;  // in FP8
  fa2::OnlineSoftmax<16> softmax_;
};

template <class T, int D>
__global__ void __launch_bounds__(kThreads, 1)
    forward_kernel(const __grid_constant__ attncheck_call call,
                   const __grid_constant__ TensorMaps maps) {
  using Tiles = Tiling<T, D>;
  extern __shared__ __align__(1024) char tiles[];
  const Tiles shared{static_cast<uint32_t>(__cvta_generic_to_shared(tiles))};
  if (threadIdx.x == 0) shared.initialise_barriers();
  __syncthreads();

  const Work<Tiles> work(call, static_cast<int>(blockIdx.x));
  if (const int warpgroup = warpgroup_id(); warpgroup == 0) {
    give_up_registers<kProducerRegisters>();
    produce(shared, work, maps);
  } else {
    take_registers<kConsumerRegisters>();
    Consumer<Tiles> consumer(shared, work, call, warpgroup - 1);
    consumer.attend();
    consumer.write_results(maps);
  }
}

}  // namespace fa3
