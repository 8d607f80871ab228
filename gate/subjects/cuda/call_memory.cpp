#include "gate/subjects/cuda/call_memory.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "results/wrong_elements.hpp"

namespace attncheck {
namespace {

using Id = protocol::BufferId;

// A stray access is usually within one tile of the end.
constexpr Index kGuardRows = 128;
// Beyond this, guards would cost more than the tensors. The emulator checks the rest anyway.
constexpr Index kMaxGuard = 16'384;
// For a subject that reads padding: large enough to show if it is given any weight.
constexpr double kReadablePadding = 8;

constexpr PerOutput<Id> kIdOf{Id::o, Id::lse, Id::dq, Id::dk, Id::dv};

template <class To, class From>
protocol::Buffer plain_buffer(const std::vector<From>& values) {
  if (values.empty()) return {};
  const std::vector<To> converted(values.begin(), values.end());
  const auto bytes = std::as_bytes(std::span(converted));
  return {bytes.size(), 0, {{0, {bytes.begin(), bytes.end()}}}};
}

std::vector<double> slopes_per_sequence(const Problem& p) {
  std::vector<double> slopes;
  while (!p.alibi_slopes.empty() && std::ssize(slopes) < p.sequences() * p.heads) {
    slopes.insert(slopes.end(), p.alibi_slopes.begin(), p.alibi_slopes.end());
  }
  return slopes;
}

}  // namespace

CallMemory::CallMemory(const Setup& setup, const Inputs& inputs, const SubjectInfo& subject,
                       ptxemu::Poison poison)
    : setup_(setup), inputs_(inputs), subject_(subject), poison_(poison) {}

const PlacedTensor& CallMemory::place(Role role, const Shape& shape) {
  const DType type = setup_.problem.dtype;
  const Strides strides = strides_for(setup_.placement, role, shape, type);
  const bool far_rows = strides.row > shape.size() * 2 + kMaxGuard;
  Index guard = far_rows ? shape.columns : kGuardRows * strides.row;
  guard = subject_.conventions.reads_padding ? 2 * guard : std::min(guard, kMaxGuard);
  return tensors_.try_emplace(static_cast<Id>(role), shape, type, strides, guard).first->second;
}

void CallMemory::add_input(Role role, const Tensor& values, Index used_rows) {
  double padding = setup_.placement.huge_padding ? format_of(setup_.problem.dtype).max : NAN;
  if (subject_.conventions.reads_padding) padding = kReadablePadding;
  const PlacedTensor& tensor = place(role, values.shape());
  protocol::Buffer& to = buffer(static_cast<Id>(role)) = tensor.filled(padding);
  tensor.write(values, used_rows, to);
}

void CallMemory::add_output(Output output) {
  const Id id = kIdOf[output];
  const Shape shape = shape_of(setup_.problem, output);
  if (output == Output::lse) {
    tensors_.try_emplace(id, shape, DType::fp32, packed_strides(shape, Layout::bhsd), kGuardRows);
  } else {
    place(static_cast<Role>(id), shape);
  }
  const PlacedTensor& tensor = tensors_.at(id);
  buffer(id) = tensor.unwritten();
  const ptxemu::Poison fill = subject_.conventions.zeroed_outputs ? ptxemu::Poison::zero : poison_;
  if (fill != ptxemu::Poison::nan) {
    const auto bytes = std::bit_cast<std::array<std::byte, 4>>(ptxemu::word_of(fill));
    tensor.write(Tensor(shape, load(dtype_of(setup_.problem, output), bytes.data())), shape.rows,
                 buffer(id));
  }
  outputs_[id] = output;
}

const protocol::Buffers& CallMemory::prepare(bool backward, attncheck_call& call) {
  const Problem& p = setup_.problem;
  outputs_.clear();
  if (backward) {
    add_input(Role::d_o, inputs_.d_o.value(), p.used_queries());
    for (const Output gradient : kGradients) add_output(gradient);
  } else {
    add_input(Role::q, inputs_.q, p.used_queries());
    add_input(Role::k, inputs_.k, p.used_keys());
    add_input(Role::v, inputs_.v, p.used_keys());
    buffer(Id::alibi_slopes) = plain_buffer<float>(slopes_per_sequence(p));
    buffer(Id::cu_seqlens_q) = plain_buffer<std::int32_t>(p.cu_seqlens_q);
    buffer(Id::cu_seqlens_k) = plain_buffer<std::int32_t>(p.cu_seqlens_k);
    add_output(Output::o);
    if (subject_.capabilities.has(Feature::lse)) add_output(Output::lse);
  }
  for (const auto& [id, tensor] : tensors_) {
    if (id == Id::lse) continue;
    const Strides& s = tensor.strides();
    protocol::tensor_of(call, id) = {nullptr, s.batch, s.row, s.head};
  }
  return buffers_;
}

void CallMemory::collect_output(Output output, const protocol::Buffer& returned,
                                KernelResult& result) {
  const Problem& p = setup_.problem;
  const Id id = kIdOf[output];
  const PlacedTensor& tensor = tensors_.at(id);
  const Shape shape = shape_of(p, output);

  const auto strays = tensor.find_changes(buffer(id), returned, true);
  if (!strays.empty()) {
    result.findings.push_back(
        {Check::contained, std::string(symbol_of(id)), std::ssize(strays),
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
      {Check::written, std::string(symbol_of(id)), std::ssize(unwritten),
       fmt::format("{} of {} elements never written; first at {}", unwritten.size(), shape.size(),
                   position_text(unwritten.front())),
       wrong.describe(p, output)});
}

void CallMemory::check_unchanged(Id id, const protocol::Buffer& returned, KernelResult& result) {
  if (returned.segments == buffer(id).segments) return;
  Finding finding{Check::contained, std::string(symbol_of(id)), 0, "this input was changed"};
  if (const auto tensor = tensors_.find(id); tensor != tensors_.end()) {
    const auto changes = tensor->second.find_changes(buffer(id), returned, false);
    finding.count = std::ssize(changes);
    finding.message +=
        fmt::format(" in {} elements; first at offset {}", changes.size(), changes.front());
  }
  result.findings.push_back(std::move(finding));
}

void CallMemory::collect(protocol::Buffers returned, KernelResult& result) {
  for (std::size_t n = 0; n < returned.size(); ++n) {
    const auto id = static_cast<Id>(n);
    if (const auto output = outputs_.find(id); output != outputs_.end()) {
      collect_output(output->second, returned.at(n), result);
    } else {
      check_unchanged(id, returned.at(n), result);
    }
  }
  buffers_ = std::move(returned);
}

}  // namespace attncheck
