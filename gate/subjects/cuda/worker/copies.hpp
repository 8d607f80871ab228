// Fills a large problem with copies of one KV head's tensors. Attention's time does not depend on
// the heads being different, and one head can be judged in full at any size that is timed.
#pragma once

#include "gate/subjects/cuda/worker/device_memory.hpp"

namespace attncheck::worker {

class Copies {
 public:
  /// `memory` holds the buffers, and must outlive this. The call becomes that of the large problem.
  Copies(const protocol::Request& request, const Allocations& memory, attncheck_call& call);

  /// Overwrites each output's original with its last copy. Stops the pass if another copy has been
  /// left as it was in a place where the last has not.
  void return_last(Pass pass) const;

 private:
  /// An original is `rows` runs of `width` bytes. Those of a batch entry's copies are interleaved.
  struct CopiedTensor {
    Operand operand;
    std::byte* original;
    std::size_t rows;
    std::size_t width;
    DeviceMemory all;
  };

  [[nodiscard]] std::byte* start_of(const CopiedTensor& tensor, int copy) const;

  void check_written(const CopiedTensor& tensor) const;

  Timing timing_;
  std::vector<CopiedTensor> tensors_;
};

}  // namespace attncheck::worker
