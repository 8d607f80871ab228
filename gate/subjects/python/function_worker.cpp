#include "gate/subjects/python/function_worker.hpp"

#include <fmt/format.h>

#include <utility>

#include "gate/subjects/python/function_subject.hpp"
#include "gate/subjects/time_limits.hpp"
#include "support/process.hpp"

namespace attncheck {
namespace {

namespace fs = std::filesystem;

// Five float64 outputs of the largest size.
constexpr std::size_t kMostValueBytes = 5 * sizeof(double) * kMaxElements;
constexpr std::size_t kLongestHeader = 64 << 20;

// A build folder has the package beside the program. An installed package is on the path already.
constexpr const char* kStart =
    "import sys; sys.path[0] = sys.argv.pop(1); from attncheck._worker import main; main()";

/// The installed `attncheck` command names its own interpreter in the variable.
std::string interpreter() {
  if (const char* chosen = std::getenv("ATTNCHECK_PYTHON")) return chosen;
  return fs::exists(ATTNCHECK_BUILT_PYTHON) ? ATTNCHECK_BUILT_PYTHON : "python3";
}

class FunctionWorker {
 public:
  FunctionWorker(FunctionName function, FunctionDevice device, double timeout)
      : function_(std::move(function)), device_(std::move(device)), timeout_(timeout) {}

  /// The worker says once that it has imported PyTorch, and then what came of loading the function.
  FunctionInfo start() {
    auto process = std::make_unique<WorkerProcess>(std::vector<std::string>{
        interpreter(), "-c", kStart, beside_program("package"), function_.file, function_.name,
        device_.name, device_.architecture});
    Channel& channel = process->channel();
    try {
      channel.allow(load_seconds(0));
      if (const std::string lack = channel.receive_text(); !lack.empty()) throw Unavailable(lack);
    } catch (const ChannelBroken&) {
      throw Unavailable(fmt::format(
          "a Python function needs the attncheck package, which {} cannot import: install it for "
          "that Python, or name another interpreter in ATTNCHECK_PYTHON",
          interpreter()));
    }
    try {
      channel.allow(load_seconds(timeout_));
      if (const std::string error = channel.receive_text(); !error.empty()) {
        throw InputError("{}", error);
      }
      FunctionInfo info = function_info_from(channel.receive_text());
      process_ = std::move(process);
      return info;
    } catch (const TimedOut&) {
      throw InputError("{} did not load within {:g} s{}", function_.file.string(),
                       load_seconds(timeout_), kHangAdvice);
    } catch (const ChannelBroken&) {
      throw InputError("{} {} while it was being loaded", function_.file.string(),
                       process->post_mortem());
    }
  }

  /// The next call starts another process.
  void stop() { process_.reset(); }

  FunctionMessage exchange(const FunctionMessage& call, double seconds) {
    if (!process_) start();
    Channel& channel = process_->channel();
    try {
      channel.allow(seconds + kGraceSeconds);
      channel.send_text(call.header, SIZE_MAX);
      channel.send_text(call.values, SIZE_MAX);
      return {channel.receive_text(kLongestHeader), channel.receive_text(kMostValueBytes)};
    } catch (const TimedOut&) {
      process_.reset();
      throw FunctionLost(fmt::format("no answer within {:g} s{}", seconds, kHangAdvice), true);
    } catch (const ChannelBroken&) {
      throw FunctionLost("its process " + std::exchange(process_, {})->post_mortem(), false);
    }
  }

 private:
  FunctionName function_;
  FunctionDevice device_;
  double timeout_;
  std::unique_ptr<WorkerProcess> process_;
};

}  // namespace

std::optional<FunctionName> function_named(const std::string& text) {
  if (text.ends_with(".py") || text.ends_with(".py:")) {
    throw InputError("name the function too, as in --kernel mine.py:attention");
  }
  const std::size_t colon = text.rfind(':');
  if (colon == std::string::npos || !text.substr(0, colon).ends_with(".py")) return std::nullopt;
  return FunctionName{text.substr(0, colon), text.substr(colon + 1)};
}

std::unique_ptr<Subject> open_function_worker(const FunctionName& function,
                                              const FunctionDevice& device,
                                              const ptxemu::Settings& settings) {
  if (!fs::is_regular_file(function.file)) {
    throw InputError("{} does not exist", function.file.string());
  }
  const auto worker = std::make_shared<FunctionWorker>(function, device, settings.seconds);
  return open_function(worker->start(), std::bind_front(&FunctionWorker::exchange, worker),
                       settings, [worker] { worker->stop(); });
}

}  // namespace attncheck
