// What a host program can ask of the stand-in runtime, beyond CUDA's own calls. It finds these
// functions with dlsym, and their presence is how it tells the stand-in from the real runtime.
#pragma once

#include <cstdint>
#include <string_view>

#include "gpu/emulator/settings.hpp"

namespace ptxemu {

/// The part of an allocation that kernels may use, for the sanitizer.
struct TensorExtent {
  std::string_view name;
  const void* begin;
  std::uint64_t bytes;
  bool writable;
  bool may_read_around;
  bool uninitialised;  // count it as never written, whatever the host has put there
};

enum class Outcome : std::uint8_t { fine, fault, timeout, unmodelled };

}  // namespace ptxemu

extern "C" {

/// Chooses the architecture, before any other call. Returns false if there is no architecture of
/// that name.
bool ptxemu_select(const char* architecture);

/// Applies to later launches, and forgets earlier trouble.
void ptxemu_begin(const ptxemu::Settings* settings);

/// The trouble since ptxemu_begin, if any. The message lasts until the next call.
ptxemu::Outcome ptxemu_outcome(const char** message);

/// Tells the sanitizer where a tensor lies in its allocation, and how kernels may use it.
void ptxemu_describe(const ptxemu::TensorExtent* extent);

/// What the sanitizer has seen since ptxemu_begin, for observations_from(). It lasts until the next
/// call.
const char* ptxemu_observations();

/// Makes the observations a list of every kernel that has been registered, launched or not.
void ptxemu_list_kernels();

/// Why the first launch that was refused since ptxemu_begin was; empty if none was.
const char* ptxemu_refusal();

/// What each runtime call that is not modelled does. Returns cudaErrorNotSupported.
int ptxemu_unmodelled_call(const char* name);
}
