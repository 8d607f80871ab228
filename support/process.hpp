// Starts other programs: a compiler, which runs to its end, or a worker, which takes messages.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

#include "support/channel.hpp"

namespace attncheck {

/// A file that was built beside the running program.
std::filesystem::path beside_program(const std::filesystem::path& name);

struct ProgramResult {
  bool succeeded = false;
  std::string output;  // and its errors
};

/// Runs a program to its end, without a shell. It is looked for on PATH.
ProgramResult run_program(std::vector<std::string> command);

/// The descriptor at which a worker finds its end of the socket.
inline constexpr int kWorkerSocket = 3;

/// A worker calls this before it loads foreign code.
void become_worker();

/// A worker, started with exec and killed with this object. What it prints goes to standard error.
class WorkerProcess {
 public:
  /// Throws Unavailable if the program cannot be started.
  explicit WorkerProcess(std::vector<std::string> command);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess(WorkerProcess&&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  WorkerProcess& operator=(WorkerProcess&&) = delete;
  ~WorkerProcess();

  Channel& channel() { return channel_; }

  /// After the channel broke: says how the process ended, as in "crashed with signal 11".
  std::string post_mortem();

 private:
  int stop();

  pid_t pid_ = 0;
  int socket_ = -1;
  Channel channel_{-1};
};

}  // namespace attncheck
