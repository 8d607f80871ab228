#include "gate/subjects/cuda/cuda_subject.hpp"

#include <fmt/core.h>

#include <sstream>

#include "gate/subjects/cuda/c_interface.hpp"
#include "gate/subjects/cuda/call_memory.hpp"
#include "gate/subjects/cuda/observations.hpp"
#include "support/errors.hpp"
#include "support/process.hpp"

namespace attncheck {
namespace {

namespace fs = std::filesystem;
using protocol::Greeting;
using protocol::Reply;

// A driver may compile a library's PTX as it loads.
constexpr double kLoadSeconds = 300;
// The emulator stops at the deadline and says where the kernel was. This gives it time to.
constexpr double kGraceSeconds = 3;

constexpr const char* kHangAdvice = "; if it is only slow, raise --timeout";
constexpr const char* kExitAdvice =
    "; narrow its declaration, or have it refuse by returning a status or throwing";
constexpr const char* kCrashAdvice =
    " in host code; look for a failed assert, or a device pointer that is read on the host";

fs::path built_with_cuda(const fs::path& name) {
  fs::path path = beside_program(name);
  if (fs::exists(path)) return path;
  throw Unavailable(fmt::format(
      "{} is missing. Running a kernel needs a build with nvcc from CUDA 13: install the CUDA "
      "Toolkit, put nvcc on PATH and build again. The other commands work without it",
      path.string()));
}

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::string_view pass_of(const protocol::Request& request) {
  return request.backward ? "backward pass: " : "forward pass: ";
}

ptxemu::Observations read_observations(const std::string& text) {
  try {
    return text.empty() ? ptxemu::Observations{} : ptxemu::observations_from(text);
  } catch (const std::exception&) {
    throw ChannelBroken("a message was garbled");
  }
}

class CudaSubject : public Subject {
 public:
  CudaSubject(fs::path library, DeviceKind device, std::string_view architecture)
      : library_(std::move(library)), architecture_(architecture) {
    info_.device.kind = device;
    start();
  }

  [[nodiscard]] const SubjectInfo& info() const override { return info_; }

  KernelResult execute(const Setup& setup, const Inputs& inputs,
                       const ptxemu::Settings& settings) override {
    if (!worker_) start();
    KernelResult returned;
    CallMemory memory(setup, inputs, info_, settings.poison);
    protocol::Request request{.call = call_for(setup),
                              .settings = settings,
                              .timing = setup.timing,
                              .bhsd = setup.placement.kind == Placement::Kind::bhsd};
    if (run_pass(request, memory, returned) && inputs.d_o) {
      request.backward = true;
      run_pass(request, memory, returned);
    }
    return returned;
  }

  KernelResult list_launches(const Setup& setup) {
    KernelResult returned;
    for (const bool backward : {false, true}) {
      protocol::Buffers none;
      const auto [status, message] = exchange({.call = call_for(setup),
                                               .settings = {.seconds = kLoadSeconds},
                                               .backward = backward,
                                               .dry = true},
                                              none, returned);
      if (status != Reply::Status::done) returned.not_run = message;
    }
    return returned;
  }

 private:
  void start() {
    const bool emulated = info_.device.kind == DeviceKind::emulator;
    std::vector<std::string> command{built_with_cuda("attncheck-worker"), library_};
    if (emulated) {
      command.insert(command.end(), {built_with_cuda("emulator/libcudart.so.13"), architecture_});
    }
    auto worker = std::make_unique<WorkerProcess>(std::move(command));

    Channel& channel = worker->channel();
    channel.allow(kLoadSeconds);
    try {
      const auto greeting = channel.receive<Greeting>();
      info_.device.name = channel.receive_text();
      accept(greeting, channel.receive_text());
    } catch (const TimedOut&) {
      throw InputError("{} did not load within {} s", library_.string(), kLoadSeconds);
    } catch (const ChannelBroken&) {
      throw InputError("{} {} while it was being loaded", library_.string(), worker->post_mortem());
    }
    worker_ = std::move(worker);
  }

  void accept(const Greeting& greeting, const std::string& text) {
    if (greeting.status == Greeting::Status::no_device) throw Unavailable(text);
    if (greeting.status != Greeting::Status::ready) throw InputError("{}", text);
    info_.name = text.empty() ? library_.filename().string() : text;
    info_.capabilities = capabilities_from(greeting.declaration);
    info_.limits = greeting.limits;
    info_.conventions = conventions_from(greeting.declaration);
    info_.versions["cuda_runtime"] = version_text(greeting.runtime_version);
    if (info_.device.kind == DeviceKind::cuda) {
      info_.versions["cuda_driver"] = version_text(greeting.driver_version);
    }
  }

  /// Returns whether the pass ran to its end.
  bool run_pass(protocol::Request& request, CallMemory& memory, KernelResult& returned) {
    const auto fail = [&](std::string_view what) {
      returned.findings.push_back(
          {Check::execution, "", 0, fmt::format("{}{}", pass_of(request), what)});
    };
    try {
      protocol::Buffers buffers = memory.prepare(request.backward, request.call);
      const auto [status, message] = exchange(request, buffers, returned);
      if (status == Reply::Status::done) {
        memory.collect(std::move(buffers), returned);
        return true;
      }
      returned.hung = status == Reply::Status::hung;
      if (status == Reply::Status::not_run) {
        returned.not_run = message;
      } else if (status == Reply::Status::refused) {
        returned.refusal = message;
        fail("refused a problem that it declares, " + message);
      } else {
        fail(message + (returned.hung ? kHangAdvice : ""));
      }
    } catch (const TimedOut&) {
      returned.hung = true;
      fail(fmt::format("no answer within {:g} s{}", request.settings.seconds, kHangAdvice));
    } catch (const ChannelBroken&) {
      const std::string end = worker_->post_mortem();
      fail("the library " + end + (end.starts_with("called") ? kExitAdvice : kCrashAdvice));
    }
    returned.stopped = true;
    worker_.reset();  // after an error, a CUDA context is of no more use
    return false;
  }

  std::pair<Reply::Status, std::string> exchange(const protocol::Request& request,
                                                 protocol::Buffers& buffers,
                                                 KernelResult& returned) {
    Channel& channel = worker_->channel();
    channel.allow(request.settings.seconds + kGraceSeconds);
    channel.send(request);
    send_buffers(channel, buffers);

    const auto reply = channel.receive<Reply>();
    std::string message = channel.receive_text();
    std::istringstream kernels(channel.receive_text());
    for (std::string name; std::getline(kernels, name);) {
      if (std::ranges::count(returned.kernels, name) == 0) returned.kernels.push_back(name);
    }
    add_observations(read_observations(channel.receive_text()), pass_of(request), returned);
    PassMeasurement measured{reply.workspace_bytes, reply.times};
    for (int n = 0; n < reply.launches; ++n) {
      measured.launches.push_back({channel.receive<LaunchFigures>(), channel.receive_text()});
    }
    if (reply.launches > 0) returned.passes.push_back(std::move(measured));
    if (!request.backward) returned.splits = std::max(reply.splits, 0);
    if (reply.status == Reply::Status::done) {
      for (protocol::Buffer& buffer : buffers) {
        for (protocol::Segment& segment : buffer.segments) channel.receive_bytes(segment.bytes);
      }
    }
    return {reply.status, std::move(message)};
  }

  fs::path library_;
  std::string architecture_;
  SubjectInfo info_;
  std::unique_ptr<WorkerProcess> worker_;
};

std::unique_ptr<CudaSubject> open(const fs::path& library, DeviceChoice device,
                                  std::string_view architecture) {
  if (!fs::is_regular_file(library)) throw InputError("{} does not exist", library.string());
  const fs::path path = fs::absolute(library);  // or dlopen would search for it
  if (device != DeviceChoice::emulator) {
    try {
      return std::make_unique<CudaSubject>(path, DeviceKind::cuda, architecture);
    } catch (const Unavailable&) {
      if (device == DeviceChoice::cuda) throw;
    }
  }
  return std::make_unique<CudaSubject>(path, DeviceKind::emulator, architecture);
}

}  // namespace

std::unique_ptr<Subject> open_cuda_subject(const fs::path& library, DeviceChoice device,
                                           std::string_view architecture) {
  return open(library, device, architecture);
}

DryRun dry_run(const fs::path& library, DeviceChoice device, std::string_view architecture,
               const Setup& setup) {
  const std::unique_ptr<CudaSubject> subject = open(library, device, architecture);
  return {subject->info(), subject->list_launches(setup)};
}

fs::path bundled_kernel() {
  return built_with_cuda("attncheck-fa2.so");
}

}  // namespace attncheck
