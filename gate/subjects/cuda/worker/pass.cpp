#include "gate/subjects/cuda/worker/pass.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "gate/subjects/cuda/c_interface.hpp"
#include "gate/subjects/cuda/worker/copies.hpp"
#include "gate/subjects/cuda/worker/last_words.hpp"
#include "gate/subjects/cuda/worker/launch_log.hpp"
#include "gate/subjects/cuda/worker/timing.hpp"

namespace attncheck::worker {
namespace {

constexpr std::size_t kWorkspaceGuard = 4096;
constexpr unsigned char kWorkspaceFill = 0xff;  // a NaN in every type

/// Tells the sanitizer what each allocation is. A kernel that reads padding may read around any.
void describe_memory(const Library& library, const protocol::Request& request,
                     const Allocations& memory, const attncheck_call& call) {
  const std::uint32_t conventions = library.declaration.conventions;
  const bool reads_padding = (conventions & ATTNCHECK_READS_PADDING) != 0;
  const bool zeroed = (conventions & ATTNCHECK_ZEROED_OUTPUTS) != 0;
  std::vector<ptxemu::TensorExtent> all{
      {"the workspace", call.workspace, call.workspace_bytes, true, reads_padding, true}};
  for (const auto& [operand, buffer] : request.buffers) {
    const bool output = is_written_by(request.pass, operand);
    const bool grows =
        request.setup.problem.cache.append && (operand == Operand::k || operand == Operand::v);
    all.push_back({symbol_of(operand), memory.at(operand).get() + buffer.origin,
                   buffer.tensor_bytes(), output || grows, reads_padding, output && !zeroed});
  }
  for (const ptxemu::TensorExtent& extent : all) RUNTIME(ptxemu_describe)(&extent);
}

Allocations upload(const protocol::Request& request, attncheck_call& call) {
  Allocations memory;
  for (const auto& [operand, buffer] : request.buffers) {
    std::byte* start = (memory[operand] = allocate(buffer.size)).get();
    set_tensor(call, request.setup.problem, operand, start + buffer.origin, buffer.strides);
    for (const auto& [offset, bytes] : buffer.segments) {
      check(RUNTIME(cudaMemcpy)(start + offset, bytes.data(), bytes.size(), cudaMemcpyHostToDevice),
            "copy to the device");
    }
  }
  return memory;
}

class Workspace {
 public:
  Workspace(std::size_t bytes, ptxemu::Poison poison)
      : bytes_(bytes), memory_(allocate(std::min(bytes, SIZE_MAX / 2) + 2 * kWorkspaceGuard)) {
    check(RUNTIME(cudaMemset)(memory_.get(), kWorkspaceFill, bytes + 2 * kWorkspaceGuard),
          "fill the workspace");
    if (bytes == 0 || int(poison) == kWorkspaceFill) return;
    check(RUNTIME(cudaMemset)(data(), int(poison), bytes), "fill the workspace");
  }

  [[nodiscard]] void* data() const {
    return bytes_ == 0 ? nullptr : memory_.get() + kWorkspaceGuard;
  }

  void check_guards() const {
    std::array<unsigned char, kWorkspaceGuard> guard{};
    for (const std::size_t offset : {std::size_t{0}, kWorkspaceGuard + bytes_}) {
      download(guard.data(), memory_.get() + offset, guard.size());
      if (std::ranges::count(guard, kWorkspaceFill) != std::ssize(guard)) {
        throw Stop(Status::failed, fmt::format("wrote outside its workspace of {} bytes", bytes_));
      }
    }
  }

 private:
  std::size_t bytes_;
  DeviceMemory memory_;
};

/// The worker waits for the whole device, so a subject is free to use another.
cudaStream_t stream() {
  static cudaStream_t created = nullptr;
  if (created == nullptr) check(RUNTIME(cudaStreamCreate)(&created), "create a stream");
  return created;
}

void check_emulator(double seconds) {
  const char* message = nullptr;
  switch (RUNTIME(ptxemu_outcome)(&message)) {
    case ptxemu::Outcome::fault: throw Stop(Status::failed, message);
    case ptxemu::Outcome::timeout:
      throw Stop(Status::hung, fmt::format("after {:g} s, {}", seconds, message));
    case ptxemu::Outcome::unmodelled: throw Stop(Status::not_run, message);
    case ptxemu::Outcome::fine: break;
  }
}

/// What the emulator says of a launch that it refused, as the end of a message.
std::string device_refusal() {
  const std::string why = is_emulated() ? RUNTIME(ptxemu_refusal)() : "";
  return why.empty() ? why : "; " + why;
}

/// Waits for the device and ends the log. Throws at the first sign, from the most telling down,
/// that a launch went wrong.
LaunchLog check_launches(double seconds, protocol::Reply& reply) {
  const cudaError_t on_device = RUNTIME(cudaDeviceSynchronize)();
  LaunchLog log = take_launch_log();
  reply.kernels = log.kernels();
  if (is_emulated()) check_emulator(seconds);
  // A kernel's fault is also what later launches return, so it comes first.
  if (on_device != cudaSuccess) throw Stop(Status::failed, error_text(on_device));
  if (log.error == cudaSuccess) return log;
  // The library was built for another GPU or a newer driver, which says nothing of its logic.
  const bool wrong_gpu =
      log.error == cudaErrorNoKernelImageForDevice || log.error == cudaErrorUnsupportedPtxVersion;
  throw Stop(wrong_gpu ? Status::not_run : Status::failed,
             fmt::format("the launch of {} failed: {}{}", log.refused_kernel, error_text(log.error),
                         device_refusal()));
}

void check_answer(const std::optional<std::string>& refusal, const LaunchLog& log) {
  if (refusal) throw Stop(Status::refused, *refusal + device_refusal());
  if (!log.launches.empty()) return;
  if (is_emulated()) {
    throw Stop(Status::failed, "no kernel was launched; return anything but 0 to refuse a problem");
  }
  throw Stop(Status::not_run,
             "no launch was seen; those of graphs, libraries and the driver API are not");
}

/// Returns how it refused, if it did.
std::optional<std::string> call_subject(const Library& library, Pass pass,
                                        const attncheck_call& call) {
  try {
    const int status = (pass == Pass::backward ? library.backward : library.forward)(&call);
    return status == 0 ? std::nullopt : std::optional(fmt::format("with status {}", status));
  } catch (const std::exception& error) {  // a failed TORCH_CHECK, say
    return fmt::format("saying: {}", error.what());
  }
}

/// Throws Stop if the pass cannot be finished, leaving in the reply what is known by then.
void run_to_end(const Library& library, protocol::Request& request, protocol::Reply& reply) {
  PassMeasurement& measured = reply.measurement;
  const int repeats = request.setup.timing.repeats;
  if (is_emulated()) RUNTIME(ptxemu_begin)(&request.settings);
  attncheck_call call = call_for(request.setup);
  call.stream = stream();
  const Allocations memory = upload(request, call);
  std::optional<Copies> copies;
  if (repeats > 0) copies.emplace(request, memory, call);
  if (library.workspace_bytes) {
    measured.workspace_bytes = call.workspace_bytes =
        library.workspace_bytes(&call, int(request.pass == Pass::backward));
  }
  const Workspace workspace(request.dry ? 0 : call.workspace_bytes, request.settings.poison);
  call.workspace = workspace.data();
  if (is_emulated() && !request.dry) describe_memory(library, request, memory, call);
  if (library.split_count) reply.splits = library.split_count(&call);
  check(RUNTIME(cudaDeviceSynchronize)(), "prepare the device");

  begin_launch_log(request.dry ? Launching::withheld : Launching::plain);
  const std::optional<std::string> refusal = call_subject(library, request.pass, call);
  const LaunchLog log = check_launches(request.settings.seconds, reply);
  check_answer(refusal, log);
  RUNTIME(cudaGetLastError)();  // a harmless error must not leak into the next case

  if (request.dry || copies) measured.launches = describe(log);
  if (copies) {
    // Before the repeats, which a kernel that adds to zeroed outputs would spoil.
    copies->return_last(request.pass);
    const auto pass = [&] { std::ignore = call_subject(library, request.pass, call); };
    time_pass(pass, log, repeats, measured);
  }
  workspace.check_guards();
  for (auto& [operand, buffer] : request.buffers) {
    for (auto& [offset, bytes] : buffer.segments) {
      download(bytes.data(), memory.at(operand).get() + offset, bytes.size());
    }
  }
}

/// Takes a step, and completes the reply with what came of it.
void attempt(const std::function<void()>& step, protocol::Reply& reply) {
  try {
    step();
  } catch (const Stop& stop) {
    reply.status = stop.status;
    reply.message = stop.what();
  }
  if (is_emulated()) reply.observations = ptxemu::observations_from(RUNTIME(ptxemu_observations)());
}

}  // namespace

void run_pass(const Library& library, protocol::Request& request,
              const std::function<void(const protocol::Reply&)>& send) {
  protocol::Reply reply;
  if (request.lists_kernels) {
    attempt(RUNTIME(ptxemu_list_kernels), reply);
  } else {
    const LastWords last_words([&] {
      attempt(
          [&] {
            check_launches(request.settings.seconds, reply);
            const std::string why = device_refusal();
            if (!why.empty()) throw Stop(Status::failed, "the library ended its process" + why);
          },
          reply);
      if (reply.status != Status::done) send(reply);
    });
    attempt([&] { run_to_end(library, request, reply); }, reply);
  }
  send(reply);
}

}  // namespace attncheck::worker
