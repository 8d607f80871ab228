// Instructions that pass values between the lanes of a warp. The last source of each is its member
// mask, which the scheduler has already waited for.

#include <algorithm>

#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/instructions/lanewise.hpp"
#include "gpu/emulator/sanitizer/sanitizer.hpp"

namespace ptxemu {
namespace {

enum class Shuffle : u8 { up, down, bfly, idx };

/// A lane that takes no part gives an undefined value.
u32 from_absent(const Warp& warp, Mask active, int lane, int from) {
  Sanitizer* sanitizer = warp.block->sanitizer;
  if (sanitizer != nullptr && has_lane(active, lane)) {
    sanitizer->shuffle_from_absent(warp, lane, from);
  }
  return word_of(warp.block->poison);
}

template <Shuffle Kind>
void shuffle(Warp& warp, const Op& op, Mask active) {
  const Plane& values = warp[op.src[0]];
  const Plane& b = warp[op.src[1]];
  const Plane& c = warp[op.src[2]];
  Plane result;
  Plane in_range;
  for (int lane = 0; lane < kLanes; ++lane) {
    const int step = static_cast<int>(b[lane] & 31);
    const int segment = static_cast<int>(c[lane] >> 8 & 31);
    const int limit = (lane & segment) | (static_cast<int>(c[lane] & 31) & ~segment);
    int from = (lane & segment) | (step & ~segment);
    if constexpr (Kind == Shuffle::up) from = lane - step;
    if constexpr (Kind == Shuffle::down) from = lane + step;
    if constexpr (Kind == Shuffle::bfly) from = lane ^ step;

    const bool valid = Kind == Shuffle::up ? from >= limit : from <= limit;
    if (!valid) from = lane;
    result[lane] = has_lane(active, from) ? values[from] : from_absent(warp, active, lane, from);
    in_range[lane] = u32(valid);
  }
  assign(warp[op.dst[0]], result, active);
  if (op.dst.size > 1) assign(warp[op.dst[1]], in_range, active);
}

/// Gives each lane function(its members), where only lanes that run the op count as members.
template <class Function>
void from_members(Warp& warp, const Op& op, Mask active, const Function& function) {
  Plane result{};
  for_each_lane(active, [&](int lane) { result[lane] = function(warp[op.src[1]][lane] & active); });
  assign(warp[op.dst[0]], result, active);
}

void vote(Warp& warp, const Op& op, Mask active) {
  const Mask votes = true_lanes(warp[op.src[0]]);
  from_members(warp, op, active, [&](Mask members) {
    const Mask yes = votes & members;
    const std::array all_any_uni_ballot{u32(yes == members), u32(yes != 0),
                                        u32(yes == 0 || yes == members), yes};
    return all_any_uni_ballot.at(op.mode);
  });
}

template <class T>
void reduce(Warp& warp, const Op& op, Mask active) {
  const LaneReader<T> values(warp, op.src.begin());
  from_members(warp, op, active, [&](Mask members) {
    if (members == 0) return ~u32{0};
    T total = values[std::countr_zero(members)];
    for_each_lane(members & (members - 1), [&](int lane) {
      const T x = values[lane];
      const std::array<T, 6> results{T(u32(total) + u32(x)),
                                     std::min(total, x),
                                     std::max(total, x),
                                     total & x,
                                     total | x,
                                     total ^ x};
      total = results.at(op.mode);
    });
    return u32(total);
  });
}

/// Gives each lane the members that hold its value. With `All`, it gives none unless that is all of
/// them, and says which in a predicate.
template <class T, bool All>
void match(Warp& warp, const Op& op, Mask active) {
  const LaneReader<T> values(warp, op.src.begin());
  Plane result{};
  Plane all_match{};
  for_each_lane(active, [&](int lane) {
    const Mask members = warp[op.src[kWords<T>]][lane] & active;
    Mask alike = 0;
    for_each_lane(members,
                  [&](int other) { alike |= Mask(values[other] == values[lane]) << other; });
    all_match[lane] = u32(alike == members);
    result[lane] = All && alike != members ? 0 : alike;
  });
  assign(warp[op.dst[0]], result, active);
  if (op.dst.size > 1) assign(warp[op.dst[1]], all_match, active);
}

/// The lowest member is elected.
void elect(Warp& warp, const Op& op, Mask active) {
  const Plane members = warp[op.src[0]];
  for_each_lane(active, [&](int lane) {
    const int leader = std::countr_zero(members[lane] & active);
    warp[op.dst[0]][lane] = leader;
    warp[op.dst[1]][lane] = u32(lane == leader);
  });
}

void active_mask(Warp& warp, const Op& op, Mask active) {
  for_each_lane(active, [&](int lane) { warp[op.dst[0]][lane] = active; });
}

/// Emits a warp-wide instruction whose operands are d, the sources, and then the member mask.
void emit_collective(Decoding& d, Op op, Type result, std::initializer_list<Type> sources) {
  d.take_one({"sync"});
  d.expect_operands(sources.size() + 2);
  d.guard_by_branch();
  op.flow = Flow::collective;
  std::size_t index = 1;
  for (const Type type : sources) Decoding::require(d.add_sources(op, index++, type) == 1);
  op.src.push(d.source(index, Type::b32)[0]);
  for (const Term& term : d.operand(0).terms) {
    Decoding::require(op.dst.size < 2);
    op.dst.push(d.destination(term, op.dst.size == 0 ? result : Type::pred)[0]);
  }
  Decoding::require(op.dst.size > 0);
  d.emit(op);
}

void decode_shfl(Decoding& d) {
  constexpr std::array kKinds{shuffle<Shuffle::up>, shuffle<Shuffle::down>, shuffle<Shuffle::bfly>,
                              shuffle<Shuffle::idx>};
  d.take_one({"b32"});
  Op op;
  op.run = kKinds.at(d.take_one({"up", "down", "bfly", "idx"}));
  emit_collective(d, op, Type::b32, {Type::b32, Type::b32, Type::b32});
}

void decode_vote(Decoding& d) {
  Op op;
  op.run = vote;
  op.mode = static_cast<u8>(d.take_one({"all", "any", "uni", "ballot"}));
  emit_collective(d, op, d.take_type(), {Type::pred});
}

void decode_redux(Decoding& d) {
  Op op;
  op.mode = static_cast<u8>(d.take_one({"add", "min", "max", "and", "or", "xor"}));
  op.run = d.take_one({"s32", "u32", "b32"}) == 0 ? reduce<s32> : reduce<u32>;
  emit_collective(d, op, Type::b32, {Type::b32});
}

void decode_match(Decoding& d) {
  constexpr std::array kForms{match<u32, false>, match<u32, true>, match<u64, false>,
                              match<u64, true>};
  const int wide = d.take_one({"b32", "b64"});
  Op op;
  op.run = kForms.at(2 * wide + d.take_one({"any", "all"}));
  emit_collective(d, op, Type::b32, {wide == 1 ? Type::b64 : Type::b32});
}

void decode_elect(Decoding& d) {
  d.needs_hopper();
  Decoding::require(d.operand(0).terms.size() == 2);
  Op op;
  op.run = elect;
  emit_collective(d, op, Type::b32, {});
}

void decode_activemask(Decoding& d) {
  d.take_one({"b32"});
  Op op;
  op.run = active_mask;
  op.dst.push(d.destination(0, Type::b32)[0]);
  d.emit(op);
}

}  // namespace

DecoderTable exchange_instructions() {
  return {{"shfl", decode_shfl},   {"vote", decode_vote},   {"match", decode_match},
          {"redux", decode_redux}, {"elect", decode_elect}, {"activemask", decode_activemask}};
}

}  // namespace ptxemu
