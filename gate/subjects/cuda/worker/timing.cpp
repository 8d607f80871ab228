#include "gate/subjects/cuda/worker/timing.hpp"

#include <chrono>

#include "gate/subjects/cuda/worker/device_memory.hpp"

namespace attncheck::worker {
namespace {

constexpr int kLeastRuns = 3;
// An idle GPU takes some tens of milliseconds to raise its clocks.
constexpr double kWarmSeconds = 0.1;
// For each set of repeats.
constexpr double kMostSeconds = 5;
constexpr std::chrono::milliseconds kHeadStart{20};

void wait_for_device() {
  if (const cudaError_t error = RUNTIME(cudaDeviceSynchronize)(); error != cudaSuccess) {
    throw Stop(Status::failed, "while it was being timed: " + error_text(error));
  }
}

/// Returns the seconds that one run took, by the host's clock.
double warm_up(const std::function<void()>& pass) {
  const auto start = std::chrono::steady_clock::now();
  double seconds = 0;
  int runs = 0;
  for (; runs < kLeastRuns || seconds < kWarmSeconds; ++runs) {
    pass();
    wait_for_device();
    seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  return seconds / runs;
}

double milliseconds(const Interval& interval) {
  float elapsed = 0;
  check(RUNTIME(cudaEventElapsedTime)(&elapsed, interval.start.get(), interval.end.get()),
        "read an event");
  if (!(elapsed > 0)) throw Stop(Status::not_run, "the device's events measured no time");
  return elapsed;
}

/// Times each launch, and returns the sum of each run's.
std::vector<double> time_launches(const std::function<void()>& pass, int repeats,
                                  Launching launching, std::vector<KernelLaunch>& launches) {
  begin_launch_log(launching);
  for (int n = 0; n < repeats; ++n) pass();
  wait_for_device();
  const LaunchLog log = take_launch_log();
  if (log.launches.size() != repeats * launches.size()) {
    throw Stop(Status::not_run, "it does not launch the same kernels each time");
  }
  std::vector<double> sums(repeats);
  for (std::size_t n = 0; n < launches.size(); ++n) {
    std::vector<double> samples(repeats);
    for (std::size_t run = 0; run < samples.size(); ++run) {
      sums[run] += samples[run] = milliseconds(log.launches[run * launches.size() + n].interval);
    }
    launches[n].times = summarise(std::move(samples));
  }
  return sums;
}

}  // namespace

std::vector<KernelLaunch> describe(const LaunchLog& log) {
  const auto count = [](dim3 size) { return std::int64_t{size.x} * size.y * size.z; };
  std::vector<KernelLaunch> launches;
  for (const LoggedLaunch& launch : log.launches) {
    cudaFuncAttributes attributes{};
    if (RUNTIME(cudaFuncGetAttributes)(&attributes, launch.function) != cudaSuccess) {
      RUNTIME(cudaGetLastError)();
    }
    launches.push_back({{count(launch.grid), int(count(launch.block)), attributes.numRegs,
                         std::int64_t(launch.shared_bytes + attributes.sharedSizeBytes)},
                        launch.name});
  }
  return launches;
}

void time_pass(const std::function<void()>& pass, const LaunchLog& log, int repeats,
               PassMeasurement& measured) {
  if (is_emulated()) throw Stop(Status::not_run, "the emulator's time is not a kernel's time");
  cudaStream_t stream = log.launches.front().stream;
  if (std::ranges::count(log.launches, stream, &LoggedLaunch::stream) != std::ssize(log.launches)) {
    throw Stop(Status::not_run,
               "it launches on several streams, and one pair of events cannot time that");
  }
  const double affordable = std::max<double>(kMostSeconds / warm_up(pass), kLeastRuns);
  repeats = int(std::min<double>(repeats, affordable));

  measured.kernels_alone = log.host_waited;
  if (measured.kernels_alone) {
    measured.times =
        summarise(time_launches(pass, repeats, Launching::timed_apart, measured.launches));
    return;
  }
  std::vector<Interval> intervals(repeats);
  give_host_a_head_start(stream, kHeadStart);
  for (Interval& interval : intervals) {
    interval.start = record_event(stream);
    pass();
    interval.end = record_event(stream);
  }
  wait_for_device();
  std::vector<double> samples(repeats);
  std::ranges::transform(intervals, samples.begin(), milliseconds);
  measured.times = summarise(std::move(samples));
  give_host_a_head_start(stream, kHeadStart);
  time_launches(pass, repeats, Launching::timed, measured.launches);
}

}  // namespace attncheck::worker
