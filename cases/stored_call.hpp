// A call's tensors as a kernel is given them. The oracle's inputs are logical: here K and V go into
// their cache, FP8 values lose their descales, unused rows get poison, and a merge gets its parts.
#pragma once

#include "cases/cache_layout.hpp"
#include "cases/case.hpp"
#include "cases/conventions.hpp"

namespace attncheck {

/// What an input holds where no kernel may give it any weight.
double poison_for(const Setup& setup, const Conventions& conventions, Operand operand);

class StoredCall {
 public:
  /// The setup and the inputs must outlive it.
  StoredCall(const Setup& setup, const Inputs& inputs, const Conventions& conventions);

  /// Absent if the kernel is not given it. V is, when it lies in K.
  [[nodiscard]] const Tensor& operator[](Operand operand) const;

  /// Calls visit(Operand, const Tensor&) for each input that the kernel is given.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const Operand operand : kOperands) {
      if (const Tensor& tensor = (*this)[operand]) visit(operand, tensor);
    }
  }

  /// What K or V must hold once the kernel has appended to it.
  [[nodiscard]] Tensor after_appending(Operand cache) const;

  /// The shape in which the kernel gives an output. Tensor::reshape() turns that into the oracle's.
  [[nodiscard]] Shape output_shape(Operand output) const;

 private:
  Tensor& replace(Operand operand);
  void store_cache(Operand operand);
  void poison_spare_queries(Operand operand);
  void store_parts();

  const Setup& setup_;
  const Inputs& inputs_;
  Conventions conventions_;
  CacheLayout layout_;
  Inputs own_;                 // what differs from the inputs
  PerOperand<bool> withheld_;  // inputs that the kernel is not given
};

}  // namespace attncheck
