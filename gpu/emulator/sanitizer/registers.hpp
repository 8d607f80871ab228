// Finds reads of registers that the thread has not written.
#pragma once

#include <vector>

#include "gpu/emulator/program.hpp"

namespace ptxemu {

class RegisterWatch {
 public:
  RegisterWatch(const Program& program, u32 warps);

  void start_block();

  /// Notes an op's writes, and returns the lanes in which it reads an unwritten register. `lanes`
  /// have reached the op, and the guard holds in those that are `active`.
  Mask use(u32 warp, const Op& op, Mask lanes, Mask active);

 private:
  const Program& program_;
  std::vector<std::vector<Mask>> unwritten_;  // the lanes, for each warp and slot
};

}  // namespace ptxemu
