#include "gate/subjects/cuda/cuda_subject.hpp"

#include <fmt/format.h>

#include "gate/subjects/cuda/c_interface.hpp"
#include "gate/subjects/cuda/call_memory.hpp"
#include "gate/subjects/observations.hpp"
#include "gate/subjects/time_limits.hpp"
#include "support/errors.hpp"
#include "support/process.hpp"

namespace attncheck {
namespace {

namespace fs = std::filesystem;
using protocol::Greeting;
using protocol::Reply;

constexpr const char* kExitAdvice =
    "; narrow its declaration, or have it refuse by returning a status or throwing";
constexpr const char* kCrashAdvice =
    " in host code; look for a failed assert, or a device pointer that is read on the host";

fs::path built_with_cuda(const fs::path& name) {
  fs::path path = beside_program(name);
  if (fs::exists(path)) return path;
  throw Unavailable(fmt::format(
      "{} is missing, since this build was made without nvcc. `make run` builds with it",
      path.string()));
}

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

/// What each message about a pass starts with.
std::string_view prefix_of(Pass pass) {
  return pass == Pass::backward ? "backward pass: " : "forward pass: ";
}

class CudaSubject : public Subject {
 public:
  CudaSubject(fs::path library, DeviceKind device, std::string_view architecture, double timeout)
      : library_(std::move(library)),
        architecture_(architecture),
        load_seconds_(load_seconds(timeout)) {
    info_.device.kind = device;
    start();
  }

  [[nodiscard]] const SubjectInfo& info() const override { return info_; }

  void add_caveat(std::string text) { info_.caveats.push_back(std::move(text)); }

  KernelResult execute(const Setup& setup, const Inputs& inputs,
                       const ptxemu::Settings& settings) override {
    if (!worker_) start();
    KernelResult returned;
    CallMemory memory(setup, inputs, info_, settings.poison);
    protocol::Request request{setup, settings};
    if (run_pass(request, memory, returned) && inputs.backward()) {
      request.pass = Pass::backward;
      run_pass(request, memory, returned);
    }
    return returned;
  }

  /// Adds the kernels that were never launched.
  void complete(Report& report) override {
    if (report.code.kernels.empty()) return;
    try {
      if (!worker_) start();
      KernelResult returned;
      protocol::Request request{.settings = {.seconds = load_seconds_}, .lists_kernels = true};
      exchange(request, returned);
      report.code.add(returned.code);
    } catch (const std::exception& error) {  // the verdict stands without them
      report.caveats.push_back(
          fmt::format("The library's kernels could not be listed: {}.", error.what()));
    }
  }

  KernelResult list_launches(const Setup& setup) {
    KernelResult returned;
    for (const Pass pass : {Pass::forward, Pass::backward}) {
      protocol::Request request{setup, {.seconds = load_seconds_}, pass, true};
      const auto [status, message] = exchange(request, returned);
      if (status != Reply::Status::done) returned.not_run = message;
    }
    return returned;
  }

 private:
  void start() {
    const bool emulated = info_.device.kind == DeviceKind::emulator;
    std::vector<std::string> command{built_with_cuda("attncheck-worker"), library_};
    if (emulated) {
      command.insert(command.end(), {built_with_cuda("emulator"), architecture_});
    }
    auto worker = std::make_unique<WorkerProcess>(std::move(command));

    Channel& channel = worker->channel();
    channel.allow(load_seconds_);
    try {
      accept(protocol::receive_greeting(channel));
    } catch (const TimedOut&) {
      throw InputError("{} did not load within {:g} s{}", library_.string(), load_seconds_,
                       kHangAdvice);
    } catch (const ChannelBroken&) {
      throw InputError("{} {} while it was being loaded", library_.string(), worker->post_mortem());
    }
    worker_ = std::move(worker);
  }

  void accept(const Greeting& greeting) {
    const std::string& text = greeting.message;
    if (greeting.status == Greeting::Status::no_device) throw Unavailable(text);
    if (greeting.status != Greeting::Status::ready) throw InputError("{}", text);
    info_.name = text.empty() ? library_.filename().string() : text;
    info_.capabilities = capabilities_from(greeting.declaration);
    info_.device.name = greeting.device;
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
          {Check::execution, "", 0, fmt::format("{}{}", prefix_of(request.pass), what)});
    };
    try {
      request.buffers = memory.prepare(request.pass);
      const auto [status, message] = exchange(request, returned);
      if (status == Reply::Status::done) {
        memory.collect(request.pass, std::move(request.buffers), returned);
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

  /// Has the worker run a pass. The request's buffers come back as the kernel left them.
  std::pair<Reply::Status, std::string> exchange(protocol::Request& request,
                                                 KernelResult& returned) {
    Channel& channel = worker_->channel();
    channel.allow(request.settings.seconds + kGraceSeconds);
    protocol::send_request(channel, request);
    Reply reply = protocol::receive_reply(channel, request.buffers);

    for (const std::string& name : reply.kernels) {
      if (std::ranges::count(returned.kernels, name) == 0) returned.kernels.push_back(name);
    }
    add_observations(reply.observations, prefix_of(request.pass), returned);
    if (!reply.measurement.launches.empty()) {
      returned.passes.push_back(std::move(reply.measurement));
    }
    if (request.pass == Pass::forward) returned.splits = std::max(reply.splits, 0);
    return {reply.status, std::move(reply.message)};
  }

  fs::path library_;
  std::string architecture_;
  double load_seconds_;
  SubjectInfo info_;
  std::unique_ptr<WorkerProcess> worker_;
};

std::unique_ptr<CudaSubject> open(const fs::path& library, DeviceChoice device,
                                  std::string_view architecture, double timeout) {
  if (!fs::is_regular_file(library)) throw InputError("{} does not exist", library.string());
  const fs::path path = fs::absolute(library);  // or dlopen would search for it
  const auto on = [&](DeviceKind kind) {
    return std::make_unique<CudaSubject>(path, kind, architecture, timeout);
  };
  try {
    return on(device == DeviceChoice::emulator ? DeviceKind::emulator : DeviceKind::cuda);
  } catch (const Unavailable& error) {
    if (device != DeviceChoice::automatic) throw;
    std::unique_ptr<CudaSubject> emulated = on(DeviceKind::emulator);
    emulated->add_caveat(fmt::format("The emulator was chosen ({}).", error.what()));
    return emulated;
  }
}

}  // namespace

std::unique_ptr<Subject> open_cuda_subject(const fs::path& library, DeviceChoice device,
                                           std::string_view architecture, double timeout) {
  return open(library, device, architecture, timeout);
}

std::optional<std::string> gpu_architecture() {
  WorkerProcess worker({built_with_cuda("attncheck-worker"), ""});
  worker.channel().allow(load_seconds(0));
  try {
    const int capability = protocol::receive_greeting(worker.channel()).capability;
    if (capability == 0) return std::nullopt;
    return fmt::format("sm_{}{}", capability, capability == 90 ? "a" : "");
  } catch (const ChannelBroken&) {  // opening the subject will say what is wrong
    return std::nullopt;
  }
}

DryRun dry_run(const fs::path& library, DeviceChoice device, std::string_view architecture,
               const Setup& setup) {
  const std::unique_ptr<CudaSubject> subject = open(library, device, architecture, 0);
  return {subject->info(), subject->list_launches(setup)};
}

fs::path bundled_kernel(std::string_view name) {
  return built_with_cuda(fmt::format("attncheck-{}.so", name));
}

}  // namespace attncheck
