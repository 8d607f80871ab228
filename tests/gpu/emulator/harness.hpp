// Runs pieces of PTX.
#pragma once

#include <doctest/doctest.h>

#include <bit>
#include <string>
#include <vector>

#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/launch.hpp"
#include "gpu/emulator/module.hpp"

namespace ptxemu::test {

/// A kernel whose body may use the registers %p0-7, %h0-7 (16 bits), %r0-15, %f0-7, %d0-7 (64 bits)
/// and %q0-1 (128 bits). %id is the thread's number in the grid, %data points to the words in
/// global memory, and %own to the thread's word among them.
class Kernel {
 public:
  explicit Kernel(const std::string& body, const std::string& declarations = "");

  /// Returns the words afterwards.
  std::vector<u32> run(std::vector<u32> words);

  const Program& program() { return module_.kernel("test", fusion); }

  Launch launch{{.block = {kLanes}}};
  Fusion fusion = Fusion::separate;

 private:
  GlobalMemory memory_;
  Module module_;
};

/// What each thread leaves in %r0.
std::vector<u32> each_thread(const std::string& body, u32 threads = kLanes,
                             const std::string& declarations = "");

/// Runs under the sanitizer, with 1,024 zeros at %data. `s` is 4 KiB of shared memory at %r15, and
/// %r14 points to the thread's word in it.
Observations watch(const std::string& body, u32 threads = kLanes, u32 blocks = 1, u64 seed = 0);

/// The message of the first hazard of a kind, which every schedule must agree on having; or
/// nothing.
std::string hazard_of(HazardKind kind, const std::string& body, u32 threads = kLanes,
                      u32 blocks = 1);

/// What one thread leaves in %r0, or in %d0.
u32 word(const std::string& body);
u64 doubleword(const std::string& body);

/// The message of the error of type Expected that a kernel ends with, or nothing.
template <class Expected>
std::string error_of(const std::string& body, u32 threads = kLanes,
                     const std::string& declarations = "") {
  try {
    each_thread(body, threads, declarations);
  } catch (const Expected& error) {
    return error.what();
  }
  return {};
}

template <class Function>
std::vector<u32> expected(u32 threads, const Function& function) {
  std::vector<u32> values(threads);
  for (u32 t = 0; t < threads; ++t) values[t] = function(t);
  return values;
}

inline u32 bits(float x) {
  return std::bit_cast<u32>(x);
}

inline bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

struct WordCase {
  const char* ptx;
  u64 result;
};

/// Each piece leaves its result in %r0, or in %d0 if `wide`.
void check_all(std::initializer_list<WordCase> cases, bool wide = false);

}  // namespace ptxemu::test
