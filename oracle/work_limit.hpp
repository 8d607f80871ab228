#pragma once

#include "support/errors.hpp"

namespace attncheck {

/// What validate() throws for a problem that is sound, but past kMaxWork.
class TooMuchWork : public InputError {
 public:
  using InputError::InputError;
};

}  // namespace attncheck
