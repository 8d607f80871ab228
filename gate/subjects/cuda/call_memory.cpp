#include "gate/subjects/cuda/call_memory.hpp"

#include <fmt/format.h>

#include <bit>
#include <utility>

#include "gate/subjects/appending.hpp"
#include "oracle/merge.hpp"
#include "results/wrong_elements.hpp"

namespace attncheck {
namespace {

// A stray access is usually within one tile of the end.
constexpr Index kGuardRows = 128;
// Beyond this, guards would cost more than the tensors. The emulator checks the rest anyway.
constexpr Index kMaxGuard = 16'384;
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
    : setup_(setup),
      stored_(setup, inputs, subject.conventions),
      subject_(subject),
      poison_(poison) {}

const PlacedTensor& CallMemory::place(Operand operand, const Shape& shape) {
  const DType type = dtype_of(setup_.problem, operand);
  const Strides strides = strides_for(setup_.placement, operand, shape, type);
  const bool far_rows = strides.row > shape.size() * 2 + kMaxGuard;
  Index guard = far_rows ? shape.columns : kGuardRows * strides.row;
  guard = subject_.conventions.reads_padding ? 2 * guard : std::min(guard, kMaxGuard);
  return tensors_.try_emplace(operand, shape, type, strides, guard).first->second;
}

void CallMemory::add_input(Operand operand, const Tensor& values) {
  if (!has_channels(operand) && operand != Operand::bias && operand != Operand::mask) {
    buffers_[operand] = plain_buffer(values, dtype_of(setup_.problem, operand));
    return;
  }
  const PlacedTensor& tensor = place(operand, values.shape());
  const double padding =
      operand == Operand::mask ? 1 : poison_for(setup_, subject_.conventions, operand);
  tensor.write(values, buffers_[operand] = tensor.filled(padding));
}

void CallMemory::add_output(Operand output) {
  const Shape shape = stored_.output_shape(output);
  const PlacedTensor& tensor = place(output, shape);
  protocol::Buffer& buffer = buffers_[output] = tensor.unwritten();
  const ptxemu::Poison fill = subject_.conventions.zeroed_outputs ? ptxemu::Poison::zero : poison_;
  if (fill == ptxemu::Poison::nan) return;
  const auto bytes = std::bit_cast<std::array<std::byte, 4>>(ptxemu::word_of(fill));
  tensor.write(Tensor(shape, load(dtype_of(setup_.problem, output), bytes.data())), buffer);
}

const protocol::Buffers& CallMemory::prepare(Pass pass) {
  stored_.for_each([&](Operand operand, const Tensor& values) {
    if (pass_of(operand) == pass) add_input(operand, values);
  });
  for (const Operand output : kOutputs) {
    const bool declared = output != Operand::lse || subject_.capabilities.has(Feature::lse);
    if (declared && is_written_by(pass, output) && has_operand(setup_.problem, output)) {
      add_output(output);
    }
  }
  return buffers_;
}

void CallMemory::check_contained(Operand operand, const protocol::Buffer& returned,
                                 KernelResult& result) const {
  const auto strays = tensors_.at(operand).find_changes(buffers_.at(operand), returned, true);
  if (strays.empty()) return;
  result.findings.push_back(
      {Check::contained, std::string(symbol_of(operand)), std::ssize(strays),
       fmt::format("{} elements written outside the tensor; first at offset {}", strays.size(),
                   strays.front())});
}

void CallMemory::collect_output(Operand output, const protocol::Buffer& returned,
                                KernelResult& result) const {
  const Problem p = as_called(setup_.problem);
  const PlacedTensor& tensor = tensors_.at(output);
  const Shape shape = shape_of(p, output);

  check_contained(output, returned, result);
  std::vector<Position> unwritten = tensor.find_unwritten(returned);
  std::erase_if(unwritten, [&](const Position& at) {
    return !is_judged(p, output, subject_.conventions, at);
  });
  if (unwritten.empty()) {
    (result.outputs[output] = tensor.read(returned)).reshape(shape_of(setup_.problem, output));
    return;
  }
  const auto has_no_keys = [&](const Position& at) {
    return !p.is_spare_query(at.batch, at.row) && p.sequence_of(at.batch, at.row).keys.empty();
  };
  if (output == Operand::o && std::ranges::all_of(unwritten, has_no_keys)) {
    result.fault = Fault::empty_sequence_stale;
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
    } else if (setup_.problem.cache.append && (operand == Operand::k || operand == Operand::v)) {
      check_contained(operand, buffer, result);
      check_appended(stored_, operand, tensors_.at(operand).read(buffer), result);
    } else {
      check_unchanged(operand, buffer, result);
    }
  }
  buffers_ = std::move(returned);
}

}  // namespace attncheck
