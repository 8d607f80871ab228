#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <stdexcept>
#include <utility>

namespace ptxemu {

class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> text, Args&&... args)
      : std::runtime_error(fmt::format(text, std::forward<Args>(args)...)) {}
};

/// The kernel did something that a GPU would trap on, or that PTX leaves undefined.
class Fault : public Error {
 public:
  using Error::Error;

  [[nodiscard]] Fault in_lane(int culprit) && {
    lane = culprit;
    return std::move(*this);
  }

  int lane = -1;  // set where one thread is to blame
};

/// The device would not start the launch, or its driver not make a tensor map.
class Refused : public Error {
 public:
  enum class Limit : std::uint8_t { shape, threads, shared_memory, registers, cluster, tensor_map };

  template <class... Args>
  Refused(Limit exceeded, fmt::format_string<Args...> text, Args&&... args)
      : Error(text, std::forward<Args>(args)...), limit(exceeded) {}

  Limit limit;
};

/// The kernel was still running at the deadline.
class Timeout : public Error {
 public:
  using Error::Error;
};

/// The emulator does not know what this PTX means. It says nothing about the kernel.
class Unmodelled : public Error {
 public:
  using Error::Error;
};

}  // namespace ptxemu
