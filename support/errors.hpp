#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace attncheck {

/// The user's files or options are at fault. The message names the cause.
class InputError : public std::runtime_error {
 public:
  template <class... Args>
  explicit InputError(fmt::format_string<Args...> text, Args&&... args)
      : std::runtime_error(fmt::format(text, std::forward<Args>(args)...)) {}
};

/// Something that a run needs is missing from this machine or this build. Nobody is at fault.
class Unavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace attncheck
