// Comparison and selection.

#include "gpu/emulator/instructions/families.hpp"
#include "gpu/emulator/instructions/floating.hpp"

namespace ptxemu {
namespace {

// A comparison is the set of relations in which it holds.
constexpr u32 kLess = 1;
constexpr u32 kEqual = 2;
constexpr u32 kGreater = 4;
constexpr u32 kUnordered = 8;

struct Compare {
  template <class T>
  static Pred apply(T a, T b, u32 relations) {
    const u32 ordered = (a < b ? kLess : 0) | (a == b ? kEqual : 0) | (a > b ? kGreater : 0);
    return pred((relations & (ordered == 0 ? kUnordered : ordered)) != 0);
  }
};

template <class Half, int Shift, bool Ftz>
Pred compare_half(u32 a, u32 b, u32 relations) {
  const auto value = [](u32 pair) {
    const u32 half = pair >> Shift;
    return Ftz && (half & Half::kInfinity) == 0 ? 0.0F : Half::widen(half);
  };
  return Compare::apply(value(a), value(b), relations);
}

/// Bit 2a + b of the table is the result.
Pred combine(Pred a, Pred b, u32 table) {
  return Pred{table >> (2 * u32(is_set(a)) + u32(is_set(b))) & 1};
}

struct Select {
  template <class T>
  static T apply(T a, T b, Pred p) {
    return is_set(p) ? a : b;
  }
};

u32 select_halves(Pred low, Pred high, u32 truth) {
  return (is_set(low) ? truth : 0) | (is_set(high) ? truth << 16 : 0);
}

struct Test {
  template <class T>
  static Pred apply(T a, u32 classes) {
    return pred((classes >> std::fpclassify(a) & 1) != 0);
  }
};

u32 take_relations(Decoding& d) {
  constexpr std::array<u32, 6> kOrdered{kEqual,         kLess | kGreater, kLess,
                                        kLess | kEqual, kGreater,         kGreater | kEqual};
  if (const auto i = d.take_any({"eq", "ne", "lt", "le", "gt", "ge"})) return kOrdered.at(*i);
  if (const auto i = d.take_any({"lo", "ls", "hi", "hs"})) return kOrdered.at(*i + 2);
  if (const auto i = d.take_any({"equ", "neu", "ltu", "leu", "gtu", "geu"})) {
    return kOrdered.at(*i) | kUnordered;
  }
  return d.take_one({"num", "nan"}) == 0 ? kLess | kEqual | kGreater : kUnordered;
}

template <int Shift>
Lanewise comparison(Type type, bool ftz) {
  if (is_bfloat(type)) return lanewise<compare_half<BF16, Shift, false>>;
  if (is_half(type)) {
    return ftz ? lanewise<compare_half<F16, Shift, true>>
               : lanewise<compare_half<F16, Shift, false>>;
  }
  return is_float(type) ? for_float<Compare>(type, ftz) : for_integer<Compare>(type);
}

/// The part that set and setp share: a CmpOp b, then BoolOp c. The second result is for the upper
/// half of a pair, and otherwise starts from the opposite of the comparison.
void compare(Decoding& d, Type type, const Value& first, const std::optional<Value>& second) {
  constexpr std::array<u32, 3> kTables{0b1000, 0b1110, 0b0110};
  const u32 relations = take_relations(d);
  const std::optional<int> boolean = d.take_any({"and", "or", "xor"});
  const bool ftz = d.take("ftz");
  d.expect_operands(boolean ? 4 : 3);

  // The first result may overwrite c.
  const Value c = boolean ? d.temporary(Type::pred) : Value{};
  if (boolean) d.copy(c, d.source(3, Type::pred));
  const auto emit = [&](const Lanewise& function, u32 wanted, const Value& result) {
    d.emit(function, result, {d.source(1, type), d.source(2, type), d.constant(wanted, Type::u32)});
    if (boolean) {
      d.emit(lanewise<combine>, result, {result, c, d.constant(kTables.at(*boolean), Type::u32)});
    }
  };
  emit(comparison<0>(type, ftz), relations, first);
  if (second && is_pair(type)) emit(comparison<16>(type, ftz), relations, *second);
  if (second && !is_pair(type)) emit(comparison<0>(type, ftz), ~relations, *second);
}

void decode_setp(Decoding& d) {
  const std::vector<Term>& results = d.operand(0).terms;
  Decoding::require(results.size() == 1 || results.size() == 2);
  std::optional<Value> second;
  if (results.size() == 2) second = d.destination(results[1], Type::pred);
  compare(d, d.take_type(), d.destination(results[0], Type::pred), second);
}

/// What set writes for true, in each element.
u32 truth_of(Type result, bool pair) {
  if (result == Type::f32) return std::bit_cast<u32>(1.0F);
  if (is_half(result)) return is_bfloat(result) ? BF16::narrow(1) : F16::narrow(1);
  return pair ? 0xffff : ~u32{0};
}

void decode_set(Decoding& d) {
  const Type result = d.take_type();
  const Type type = d.take_type();
  Decoding::require(words_of(result) == 1);
  const Value truth = d.constant(truth_of(result, is_pair(type)), Type::u32);
  const Value low = d.temporary(Type::pred);
  if (is_pair(type)) {
    const Value high = d.temporary(Type::pred);
    compare(d, type, low, high);
    d.emit(lanewise<select_halves>, d.destination(0, result), {low, high, truth});
  } else {
    compare(d, type, low, std::nullopt);
    d.emit(for_integer<Select>(Type::u32), d.destination(0, result),
           {truth, d.constant(0, Type::u32), low});
  }
}

void decode_selp(Decoding& d) {
  const Type type = d.take_type();
  Decoding::require(words_of(type) <= 2);
  Lanewise select = for_integer<Select>(words_of(type) == 2 ? Type::u64 : Type::u32);
  select.result = select.sources[0] = select.sources[1] = type;
  d.emit(select);
}

void decode_testp(Decoding& d) {
  constexpr u32 kNormal = 1U << FP_NORMAL | 1U << FP_ZERO;  // the manual counts zero as normal
  constexpr u32 kFinite = kNormal | 1U << FP_SUBNORMAL;
  constexpr std::array<u32, 6> kClasses{kFinite,      1U << FP_INFINITE, ~(1U << FP_NAN),
                                        1U << FP_NAN, kNormal,           1U << FP_SUBNORMAL};
  const int test =
      d.take_one({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  const Type type = d.take_type();
  d.emit(for_float<Test>(type, false), d.destination(0, Type::pred),
         {d.source(1, type), d.constant(kClasses.at(test), Type::u32)});
}

}  // namespace

DecoderTable comparison_instructions() {
  return {
      {"setp", decode_setp}, {"set", decode_set}, {"selp", decode_selp}, {"testp", decode_testp}};
}

}  // namespace ptxemu
