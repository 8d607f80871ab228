// What else a file's types and its mask may have meant to the kernel.
#pragma once

#include "cases/files/arrays.hpp"

namespace attncheck {

// In both, the arrays have their usual names.

/// The types besides q's that the kernel may have had. Its outputs must fit them.
std::vector<DType> other_types(const Arrays& arrays);

struct MaskMeaning {
  Arrays tensors;           // that take the place of the mask and the bias
  std::string description;  // of the meaning, and of how to save the mask so that it has it
};

/// The other meanings of a mask, or of a bias that holds only 0 and 1.
std::vector<MaskMeaning> other_mask_meanings(const Arrays& arrays);

}  // namespace attncheck
