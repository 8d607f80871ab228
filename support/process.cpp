#include "support/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <utility>

#include "support/errors.hpp"

namespace attncheck {
namespace {

/// Each pair is a descriptor of this process, and the one that it becomes. Returns an errno.
int spawn(pid_t& pid, std::vector<std::string>& command,
          std::initializer_list<std::pair<int, int>> descriptors) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [from, to] : descriptors) posix_spawn_file_actions_adddup2(&actions, from, to);
  const int error = posix_spawnp(&pid, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

ProgramResult run_program(std::vector<std::string> command) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Unavailable("cannot open a pipe");
  pid_t pid = 0;
  const int error = spawn(pid, command, {{ends[1], STDOUT_FILENO}, {ends[1], STDERR_FILENO}});
  close(ends[1]);
  ProgramResult result;
  std::array<char, 4096> piece{};
  for (ssize_t n = 0; (n = read(ends[0], piece.data(), piece.size())) > 0;) {
    result.output.append(piece.data(), n);
  }
  close(ends[0]);
  int status = 0;
  result.succeeded = error == 0 && waitpid(pid, &status, 0) == pid && status == 0;
  return result;
}

std::filesystem::path beside_program(const std::filesystem::path& name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / name;
}

void become_worker() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // a hung kernel must not outlive the gate
  setpgid(0, 0);
  // The gate answers these, and must not see a crash here. SIGTTOU comes of printing to a terminal.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGTTOU}) {
    std::ignore = std::signal(signal, SIG_IGN);
  }
  const rlimit no_core{0, 0};  // a suite may crash a kernel a thousand times
  setrlimit(RLIMIT_CORE, &no_core);
}

WorkerProcess::WorkerProcess(std::vector<std::string> command) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Unavailable("cannot open a socket for the worker process");
  }
  const int error =
      spawn(pid_, command, {{ends[1], kWorkerSocket}, {STDERR_FILENO, STDOUT_FILENO}});
  close(ends[1]);
  if (error != 0) {
    close(ends[0]);
    throw Unavailable(
        fmt::format("cannot start {}: {}", command[0], std::generic_category().message(error)));
  }
  socket_ = ends[0];
  channel_ = Channel(socket_, pid_);
}

WorkerProcess::~WorkerProcess() {
  stop();
  close(socket_);
}

// A process that is already on its way out keeps its own status.
int WorkerProcess::stop() {
  int status = 0;
  if (const pid_t pid = std::exchange(pid_, 0); pid != 0) {
    kill(-pid, SIGKILL);  // its process group, which has whatever it forked
    kill(pid, SIGKILL);
    waitpid(pid, &status, 0);
  }
  return status;
}

std::string WorkerProcess::post_mortem() {
  const int status = stop();
  if (WIFEXITED(status)) return fmt::format("called exit({})", WEXITSTATUS(status));
  const char* name = sigdescr_np(WTERMSIG(status));
  return fmt::format("crashed with signal {} ({})", WTERMSIG(status), name ? name : "unknown");
}

}  // namespace attncheck
