// ld and st. An access is a run of cells, one for each slot: words, or narrower elements.

#include <cstring>

#include "gpu/emulator/instructions/addressing.hpp"
#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/sanitizer/sanitizer.hpp"

namespace ptxemu {
namespace {

template <class Cell>
void load(Warp& warp, const Op& op, Mask active) {
  Accesses reads = accesses_of(warp, op, Access::read, op.dst.size * sizeof(Cell), active);
  perform(warp, reads);
  for (u32 i = 0; i < op.dst.size; ++i) {
    Plane& to = warp[op.dst[i]];
    for_each_lane(active, [&](int lane) {
      Cell cell;
      std::memcpy(&cell, reads.host[lane] + i * sizeof cell, sizeof cell);
      to[lane] = static_cast<u32>(cell);  // NOLINT(bugprone-signed-char-misuse)
    });
  }
}

template <class Cell>
void store(Warp& warp, const Op& op, Mask active) {
  const u32 cells = op.src.size - 2;
  Accesses writes = accesses_of(warp, op, Access::write, cells * sizeof(Cell), active);
  LaneData data;
  writes.data = data.data();
  for (u32 i = 0; i < cells; ++i) {
    const Plane& from = warp[op.src[2 + i]];
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const auto cell = static_cast<Cell>(from[lane]);
      std::memcpy(&data[(lane * cells + i) * sizeof cell], &cell, sizeof cell);
    }
  }
  perform(warp, writes);
}

Handler load_of(Type type) {
  if (bytes_of(type) == 1) return is_signed(type) ? load<s8> : load<u8>;
  if (bytes_of(type) == 2) return is_signed(type) ? load<s16> : load<u16>;
  return load<u32>;
}

Handler store_of(Type type) {
  if (bytes_of(type) == 1) return store<u8>;
  return bytes_of(type) == 2 ? store<u16> : store<u32>;
}

void fence(Warp& warp, const Op& op, Mask /*active*/) {
  if (warp.block->sanitizer != nullptr) warp.block->sanitizer->fence(op.scope);
}

/// Memory here is sequentially consistent, so only the sanitizer hears of a fence.
void emit_fence(Decoding& d, Scope scope) {
  Op op;
  op.run = fence;
  op.scope = scope;
  d.emit(op);
  d.builder().program.has_fences = true;
}

/// The scope is the device by default, and a cluster counts as that.
Scope take_scope(Decoding& d) {
  return d.take_any({"cta", "cluster", "gpu", "gl", "sys"}) == 0 ? Scope::block : Scope::device;
}

void decode_ld(Decoding& d) {
  Op op;
  op.scope = take_memory_order(d);
  if (op.scope == Scope::none) op.cas_role = CasRole::load;
  const Type type = d.take_type();
  Decoding::require(d.add_destinations(op, 0, type) == take_vector_length(d));
  d.add_address(op, 1, d.take_space());
  op.run = load_of(type);
  d.emit(op);
}

void decode_st(Decoding& d) {
  if (d.take("async")) {
    decode_remote_store(d);
    return;
  }
  Op op;
  op.scope = take_memory_order(d);
  const Type type = d.take_type();
  d.add_address(op, 0, d.take_space());
  op.run = store_of(type);
  Decoding::require(d.add_sources(op, 1, type) == take_vector_length(d));
  d.emit(op);
}

void decode_fence(Decoding& d) {
  if (d.take("proxy")) {
    decode_proxy_fence(d);
    return;
  }
  // These two order less than the barrier that must follow them does here.
  const bool is_restricted =
      d.take_any({"mbarrier_init", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"})
          .has_value();
  const bool only_acquires = d.take_any({"acquire", "sc", "acq_rel", "release"}) == 0;
  const Scope scope = take_scope(d);
  if (!only_acquires && !is_restricted) emit_fence(d, scope);
}

void decode_prefetch(Decoding& d) {
  take_memory_order(d);
  d.take_space();
  d.take_any({"L1", "L2", "tensormap"});
}

/// A policy only advises the cache, so any value will do.
void decode_createpolicy(Decoding& d) {
  d.take_one({"fractional", "range", "cvt"});
  d.take("global");
  d.drop({"L2"});
  const Type type = d.take_type();
  d.copy(d.destination(0, type), d.constant(0, type));
}

}  // namespace

std::size_t take_vector_length(Decoding& d) {
  const std::optional<int> index = d.take_any({"v2", "v4", "v8"});
  return index ? std::size_t{2} << *index : 1;
}

Scope take_memory_order(Decoding& d, bool is_atomic) {
  const Scope scope = take_scope(d);
  const bool releases = d.take_any({"release", "acq_rel"}).has_value();
  if (releases) emit_fence(d, scope);
  d.take("weak");
  d.take_any({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  d.take("nc");
  d.drop({"L1::", "L2::"});
  const bool ordered = d.take_any({"volatile", "relaxed", "acquire"}).has_value() || releases;
  return ordered || is_atomic ? scope : Scope::none;
}

DecoderTable memory_instructions() {
  return {{"ld", decode_ld},
          {"ldu", decode_ld},
          {"st", decode_st},
          {"fence", decode_fence},
          {"membar", decode_fence},
          {"prefetch", decode_prefetch},
          {"createpolicy", decode_createpolicy}};
}

}  // namespace ptxemu
