#include "gate/subjects/cuda/call_memory.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <utility>

#include "results/wrong_elements.hpp"

namespace attncheck {
namespace {

// A stray access is usually within one tile of the end.
constexpr Index kGuardRows = 128;
// Beyond this, guards would cost more than the tensors. The emulator checks the rest anyway.
constexpr Index kMaxGuard = 16'384;
// For a subject that reads padding: large enough to show if it is given any weight.
constexpr double kReadablePadding = 8;

/// A packed tensor with nothing around it.
protocol::Buffer plain_buffer(const Tensor& values, DType type) {
  std::vector<std::byte> bytes(values.values().size() * bytes_of(type));
  std::byte* to = bytes.data();
  for (const double x : values.values()) store(type, x, std::exchange(to, to + bytes_of(type)));
  return {bytes.size(), 0, {{0, bytes}}, packed_strides(values.shape(), Layout::bhsd)};
}

}  // namespace

CallMemory::CallMemory(const Setup& setup, const Inputs& inputs, const SubjectInfo& subject,
                       ptxemu::Poison poison)
    : setup_(setup), inputs_(inputs), subject_(subject), poison_(poison) {}

const PlacedTensor& CallMemory::place(Operand operand) {
  const Shape shape = shape_of(setup_.problem, operand);
  const DType type = dtype_of(setup_.problem, operand);
  const Strides strides = strides_for(setup_.placement, operand, shape, type);
  const bool far_rows = strides.row > shape.size() * 2 + kMaxGuard;
  Index guard = far_rows ? shape.columns : kGuardRows * strides.row;
  guard = subject_.conventions.reads_padding ? 2 * guard : std::min(guard, kMaxGuard);
  return tensors_.try_emplace(operand, shape, type, strides, guard).first->second;
}

void CallMemory::add_input(Operand operand, const Tensor& values) {
  const Problem& p = setup_.problem;
  const DType type = dtype_of(p, operand);
  if (!has_channels(operand)) {
    buffers_[operand] = plain_buffer(values, type);
    return;
  }
  double padding = setup_.placement.huge_padding ? format_of(type).max : NAN;
  if (subject_.conventions.reads_padding) padding = kReadablePadding;
  const PlacedTensor& tensor = place(operand);
  protocol::Buffer& buffer = buffers_[operand] = tensor.filled(padding);
  tensor.write(values, is_key_side(operand) ? p.used_keys() : p.used_queries(), buffer);
}

void CallMemory::add_output(Operand output) {
  const PlacedTensor& tensor = place(output);
  protocol::Buffer& buffer = buffers_[output] = tensor.unwritten();
  const ptxemu::Poison fill = subject_.conventions.zeroed_outputs ? ptxemu::Poison::zero : poison_;
  if (fill == ptxemu::Poison::nan) return;
  const auto bytes = std::bit_cast<std::array<std::byte, 4>>(ptxemu::word_of(fill));
  const Shape shape = shape_of(setup_.problem, output);
  tensor.write(Tensor(shape, load(dtype_of(setup_.problem, output), bytes.data())), shape.rows,
               buffer);
}

const protocol::Buffers& CallMemory::prepare(Pass pass) {
  for_each_input(setup_.problem, inputs_, [&](Operand operand, const Tensor& values) {
    if (pass_of(operand) == pass) add_input(operand, values);
  });
  for (const Operand output : kOutputs) {
    const bool declared = output != Operand::lse || subject_.capabilities.has(Feature::lse);
    if (declared && is_written_by(pass, output)) add_output(output);
  }
  return buffers_;
}

void CallMemory::collect_output(Operand output, const protocol::Buffer& returned,
                                KernelResult& result) const {
  const Problem& p = setup_.problem;
  const PlacedTensor& tensor = tensors_.at(output);
  const Shape shape = shape_of(p, output);

  const auto strays = tensor.find_changes(buffers_.at(output), returned, true);
  if (!strays.empty()) {
    result.findings.push_back(
        {Check::contained, std::string(symbol_of(output)), std::ssize(strays),
         fmt::format("{} elements written outside the tensor; first at offset {}", strays.size(),
                     strays.front())});
  }
  const auto unwritten =
      tensor.find_unwritten(returned, judged_rows(p, output, subject_.conventions));
  if (unwritten.empty()) {
    result.outputs[output] = tensor.read(returned);
    return;
  }
  WrongElements wrong;
  for (const Position& at : unwritten) wrong.add(at);
  result.findings.push_back(
      {Check::written, std::string(symbol_of(output)), std::ssize(unwritten),
       fmt::format("{} of {} elements never written; first at {}", unwritten.size(), shape.size(),
                   position_text(unwritten.front())),
       wrong.describe(p, output)});
}

void CallMemory::check_unchanged(Operand operand, const protocol::Buffer& returned,
                                 KernelResult& result) const {
  const protocol::Buffer& given = buffers_.at(operand);
  if (returned.segments == given.segments) return;
  Finding finding{Check::contained, std::string(symbol_of(operand)), 0, "this input was changed"};
  if (const auto tensor = tensors_.find(operand); tensor != tensors_.end()) {
    const auto changes = tensor->second.find_changes(given, returned, false);
    finding.count = std::ssize(changes);
    finding.message +=
        fmt::format(" in {} elements; first at offset {}", changes.size(), changes.front());
  }
  result.findings.push_back(std::move(finding));
}

void CallMemory::collect(Pass pass, protocol::Buffers returned, KernelResult& result) {
  for (const auto& [operand, buffer] : returned) {
    if (is_written_by(pass, operand)) {
      collect_output(operand, buffer, result);
    } else {
      check_unchanged(operand, buffer, result);
    }
  }
  buffers_ = std::move(returned);
}

}  // namespace attncheck
