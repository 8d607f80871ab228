// mov, with packing and unpacking, and the conversion of addresses.

#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/instructions/lanewise.hpp"

namespace ptxemu {
namespace {

/// Puts `part` above the low `bits` bits of `below`.
u32 stack(u32 below, u32 part, u32 bits) {
  return (below & ((1U << bits) - 1)) | part << bits;
}
u32 shift_down(u32 word, u32 bits) {
  return word >> bits;
}
u64 add(u64 a, u64 b) {
  return a + b;
}
Pred in_window(u64 address, u64 window) {
  return pred(address >> 32 << 32 == window);
}
/// The window of a kernel's parameters counts as a part of the global one.
Pred in_global(u64 address) {
  return pred(GlobalMemory::owns(address) || is_set(in_window(address, kParamWindow)));
}

Type element_type(Type whole, std::size_t count) {
  for (const Type type : {Type::b8, Type::b16, Type::b32, Type::b64}) {
    if (bytes_of(type) * count == std::size_t(bytes_of(whole))) return type;
  }
  Decoding::reject();
}

void pack(Decoding& d, Type type) {
  const std::vector<Term>& parts = d.operand(1).terms;
  const Type element = element_type(type, parts.size());
  Value words;
  u32 filled = 0;  // bits of the last word
  for (const Term& part : parts) {
    const Value value = d.source(part, element);
    if (filled == 0) {
      for (const Slot slot : value) words.push(slot);
    } else {
      Slot& last = words.slots.at(words.size - 1);
      last =
          d.compute(lanewise<stack>, {Value{{last}, 1}, value, d.constant(filled, Type::u32)})[0];
    }
    filled = (filled + 8 * bytes_of(element)) % 32;
  }
  d.copy(d.destination(0, type), words);
}

void unpack(Decoding& d, Type type) {
  const std::vector<Term>& parts = d.operand(0).terms;
  const Type element = element_type(type, parts.size());
  const Value whole = d.source(1, type);
  u32 bit = 0;
  for (const Term& part : parts) {
    const Value to = d.destination(part, element);
    for (u32 i = 0; i < to.size; ++i) {
      d.emit(lanewise<shift_down>, {{to[i]}, 1},
             {Value{{whole[bit / 32 + i]}, 1}, d.constant(bit % 32, Type::u32)});
    }
    bit += 8 * bytes_of(element);
  }
}

/// No time is modelled. A clock only has to advance, so that a wait for it ends.
void read_clock(Warp& warp, const Op& op, Mask active) {
  constexpr u64 kTick = 1000;
  const u64 now = warp.clock += kTick;
  for_each_lane(active, [&](int lane) {
    for (u32 n = 0; n < op.dst.size; ++n) warp[op.dst[n]][lane] = u32(now >> 32 * n);
  });
}

bool is_clock(std::string_view name) {
  return name == "%clock" || name == "%clock64" || name == "%globaltimer";
}

void decode_mov(Decoding& d) {
  const Type type = d.take_type();
  d.expect_operands(2);
  if (d.operand(1).terms.size() > 1) {
    pack(d, type);
  } else if (d.operand(0).terms.size() > 1) {
    unpack(d, type);
  } else if (is_clock(d.term(1).name)) {
    Op op;
    op.run = read_clock;
    d.add_destinations(op, 0, type);
    d.emit(op);
  } else {
    d.copy(d.destination(0, type), d.source(1, type));
  }
}

u64 window_of(Space space) {
  switch (space) {
    case Space::global: return 0;
    case Space::shared: return kSharedWindow;
    case Space::local: return kLocalWindow;
    case Space::param: return kParamWindow;
    default: Decoding::reject();
  }
}

void decode_cvta(Decoding& d) {
  const u64 window = window_of(d.take_space());
  d.take_one({"u64"});
  d.expect_operands(2);
  d.emit(lanewise<add>, d.destination(0, Type::u64),
         {d.source(1, Type::u64), d.constant(d.take("to") ? 0 - window : window, Type::u64)});
}

void decode_isspacep(Decoding& d) {
  Decoding::require(!d.take("const"));  // constants lie in global memory, and look like it
  const u64 window = window_of(d.take_space());
  if (window == 0) {
    d.emit(lanewise<in_global>);
  } else {
    d.emit(lanewise<in_window>, d.destination(0, Type::pred),
           {d.source(1, Type::u64), d.constant(window, Type::u64)});
  }
}

}  // namespace

DecoderTable move_instructions() {
  return {{"mov", decode_mov}, {"cvta", decode_cvta}, {"isspacep", decode_isspacep}};
}

}  // namespace ptxemu
