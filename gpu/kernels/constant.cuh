// Loops whose counters are constants, so that offsets can be immediate operands of inline PTX.
#pragma once

#include <utility>

namespace fa2 {

template <int kValue>
struct Constant {
  __device__ constexpr operator int() const { return kValue; }
};

template <int kStep, class Visit, int... kIndices>
__device__ inline void visit_each(const Visit& visit,
                                  std::integer_sequence<int, kIndices...> /*all*/) {
  (visit(Constant<kIndices * kStep>{}), ...);
}

/// Calls visit(Constant<i>{}) for i = 0, kStep and so on, below kEnd.
template <int kEnd, int kStep, class Visit>
__device__ inline void unrolled(const Visit& visit) {
  visit_each<kStep>(visit, std::make_integer_sequence<int, kEnd / kStep>{});
}

}  // namespace fa2
