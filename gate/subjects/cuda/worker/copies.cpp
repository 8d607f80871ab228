#include "gate/subjects/cuda/worker/copies.hpp"

#include <fmt/format.h>

#include <cstring>

#include "gate/subjects/cuda/c_interface.hpp"

namespace attncheck::worker {
namespace {

void copy_rows(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
               std::size_t width, std::size_t rows) {
  check(
      RUNTIME(cudaMemcpy2D)(to, to_pitch, from, from_pitch, width, rows, cudaMemcpyDeviceToDevice),
      "copy a head on the device");
}

}  // namespace

Copies::Copies(const protocol::Request& request, const Allocations& memory, attncheck_call& call)
    : timing_(request.setup.timing) {
  const Timing& timing = timing_;
  const bool bhsd = request.setup.placement.kind == Placement::Kind::bhsd;
  for (const auto& [operand, buffer] : request.buffers) {
    const std::size_t bytes = buffer.tensor_bytes();
    const bool interleaved = !bhsd && has_channels(operand);
    const std::size_t length = is_key_side(operand) ? call.keys : call.queries;
    const std::size_t rows = interleaved ? length : 1;
    // A kernel may declare that it reads past the end.
    const std::size_t total =
        bytes * timing.batch * timing.kv_heads + buffer.origin * timing.kv_heads;
    const CopiedTensor& tensor = tensors_.emplace_back(CopiedTensor{
        operand, memory.at(operand).get() + buffer.origin, rows, bytes / rows, allocate(total)});
    check(RUNTIME(cudaMemset)(tensor.all.get(), 0, total), "clear a tensor");
    for (int copy = 0; copy < timing.batch * timing.kv_heads; ++copy) {
      copy_rows(start_of(tensor, copy), tensor.width * timing.kv_heads, tensor.original,
                tensor.width, tensor.width, rows);
    }
    Strides strides = buffer.strides;
    strides.batch *= timing.kv_heads;
    if (interleaved) strides.row *= timing.kv_heads;
    set_tensor(call, request.setup.problem, operand, tensor.all.get(), strides);
  }
  call.batch = call.kv_entries = timing.batch;
  call.heads *= timing.kv_heads;
  call.kv_heads = timing.kv_heads;
}

std::byte* Copies::start_of(const CopiedTensor& tensor, int copy) const {
  const auto [batch, head] = std::div(copy, timing_.kv_heads);
  return tensor.all.get() + (batch * tensor.rows * timing_.kv_heads + head) * tensor.width;
}

void Copies::check_written(const CopiedTensor& tensor) const {
  // Several elements, since one that starts as zero may rightly stay so in one copy alone.
  constexpr std::size_t kPiece = 16;
  const std::size_t bytes = tensor.rows * tensor.width;
  std::vector<std::byte> before(bytes);
  std::vector<std::byte> all(bytes * timing_.batch * timing_.kv_heads);
  download(before.data(), tensor.original, bytes);
  download(all.data(), tensor.all.get(), all.size());
  const auto is_untouched = [&](int copy, std::size_t row, std::size_t at) {
    const std::byte* start = &all[start_of(tensor, copy) - tensor.all.get()];
    return std::memcmp(start + row * tensor.width * timing_.kv_heads + at,
                       &before[row * tensor.width + at], std::min(kPiece, tensor.width - at)) == 0;
  };
  const int last = timing_.batch * timing_.kv_heads - 1;
  for (int copy = 0; copy < last; ++copy) {
    for (std::size_t row = 0; row < tensor.rows; ++row) {
      for (std::size_t at = 0; at < tensor.width; at += kPiece) {
        if (!is_untouched(copy, row, at) || is_untouched(last, row, at)) continue;
        throw Stop(Status::failed, fmt::format("{} is not written in batch entry {}, KV head {}",
                                               symbol_of(tensor.operand), copy / timing_.kv_heads,
                                               copy % timing_.kv_heads));
      }
    }
  }
}

void Copies::return_last(Pass pass) const {
  for (const CopiedTensor& tensor : tensors_) {
    if (!is_written_by(pass, tensor.operand)) continue;
    check_written(tensor);
    copy_rows(tensor.original, tensor.width, start_of(tensor, timing_.batch * timing_.kv_heads - 1),
              tensor.width * timing_.kv_heads, tensor.width, tensor.rows);
  }
}

}  // namespace attncheck::worker
