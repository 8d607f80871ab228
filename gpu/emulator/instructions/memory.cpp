// ld and st. An access is a run of cells, one for each slot: words, or narrower elements.

#include <cstring>

#include "gpu/emulator/instructions/addressing.hpp"
#include "gpu/emulator/instructions/families.hpp"

namespace ptxemu {
namespace {

template <Space S, class Cell>
void load(Warp& warp, const Op& op, Mask active) {
  const Addresses addresses(warp, op);
  const u32 cells = op.dst.size;
  for_each_lane(active, [&](int lane) {
    const std::byte* from =
        warp.resolve<S>(addresses[lane], cells * sizeof(Cell), lane, Access::read);
    for (u32 i = 0; i < cells; ++i) {
      Cell cell;
      std::memcpy(&cell, from + i * sizeof cell, sizeof cell);
      warp[op.dst[i]][lane] = static_cast<u32>(cell);  // NOLINT(bugprone-signed-char-misuse)
    }
  });
}

template <Space S, class Cell>
void store(Warp& warp, const Op& op, Mask active) {
  const Addresses addresses(warp, op);
  const u32 cells = op.src.size - 2;
  for_each_lane(active, [&](int lane) {
    std::byte* to = warp.resolve<S>(addresses[lane], cells * sizeof(Cell), lane, Access::write);
    for (u32 i = 0; i < cells; ++i) {
      const auto cell = static_cast<Cell>(warp[op.src[2 + i]][lane]);
      std::memcpy(to + i * sizeof cell, &cell, sizeof cell);
    }
  });
}

std::size_t take_vector_length(Decoding& d) {
  const std::optional<int> index = d.take_any({"v2", "v4", "v8"});
  return index ? std::size_t{2} << *index : 1;
}

void decode_ld(Decoding& d) {
  drop_memory_hints(d);
  const Type type = d.take_type();
  Op op;
  Decoding::require(d.add_destinations(op, 0, type) == take_vector_length(d));
  op.run = in_space(d.add_address(op, 1, d.take_space()), [type]<Space S>() -> Handler {
    if (bytes_of(type) == 1) return is_signed(type) ? load<S, s8> : load<S, u8>;
    if (bytes_of(type) == 2) return is_signed(type) ? load<S, s16> : load<S, u16>;
    return load<S, u32>;
  });
  d.emit(op);
}

void decode_st(Decoding& d) {
  drop_memory_hints(d);
  const Type type = d.take_type();
  Op op;
  op.run = in_space(d.add_address(op, 0, d.take_space()), [type]<Space S>() -> Handler {
    if (bytes_of(type) == 1) return store<S, u8>;
    return bytes_of(type) == 2 ? store<S, u16> : store<S, u32>;
  });
  Decoding::require(d.add_sources(op, 1, type) == take_vector_length(d));
  d.emit(op);
}

void decode_hint(Decoding& d) {
  drop_memory_hints(d);
  d.take_space();
  d.take_any({"sc", "gl", "L1", "L2"});
}

}  // namespace

DecoderTable memory_instructions() {
  return {{"ld", decode_ld},      {"ldu", decode_ld},      {"st", decode_st},
          {"fence", decode_hint}, {"membar", decode_hint}, {"prefetch", decode_hint}};
}

}  // namespace ptxemu
