#include "gate/run/jobs.hpp"

#include "support/parallel.hpp"

namespace attncheck {
namespace {

// Each job holds a CUDA context and its tensors on the one GPU.
constexpr int kMostGpuJobs = 4;

int count_jobs(int asked, const SubjectInfo& info) {
  if (asked > 0) return asked;
  const bool is_gpu = info.device.kind == DeviceKind::cuda;
  return is_gpu ? std::min(default_threads(), kMostGpuJobs) : default_threads();
}

}  // namespace

Jobs::Jobs(Subject& first, const OpenSubject& open, const RunOptions& options)
    : first_(first),
      open_(open),
      progress_(options.progress),
      others_(count_jobs(options.jobs, first.info()) - 1) {}

void Jobs::for_each(std::size_t count, std::string_view what,
                    const std::function<void(std::size_t, const GetSubject&)>& visit) {
  if (count == 0) return;
  const auto threads = int(std::min(count, this->count()));
  const GetSubject subject = [this]() -> Subject& { return own_subject(); };
  for_each_with_progress(
      count, what, what.empty() ? Progress{} : progress_, [&](std::size_t n) { visit(n, subject); },
      threads);
}

Subject& Jobs::own_subject() {
  if (thread_number() == 0) return first_;
  std::unique_ptr<Subject>& own = others_.at(thread_number() - 1);
  if (!own) own = open_();
  return *own;
}

}  // namespace attncheck
