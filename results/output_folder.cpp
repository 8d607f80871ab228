#include "results/output_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>

#include "results/report_files.hpp"
#include "support/atomic_write.hpp"
#include "support/errors.hpp"

namespace attncheck {

namespace fs = std::filesystem;

OutputFolder::OutputFolder(fs::path path) : path_(path.empty() ? "." : std::move(path)) {
  create_folder(path_);
  descriptor_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  // On a file system that has no locks, the run goes on without one.
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    fmt::print(stderr, "attncheck: waiting for another run that writes to {}\n", path_.string());
    if (flock(descriptor_, LOCK_EX) != 0) {
      close(descriptor_);
      throw InputError("another run is writing to {}", path_.string());
    }
  }
  try {
    remove_report_files(path_);
  } catch (const fs::filesystem_error&) {
    close(descriptor_);
    throw;
  }
}

OutputFolder::~OutputFolder() {
  flock(descriptor_, LOCK_UN);  // a process that the subject forked may have the descriptor too
  close(descriptor_);
}

void OutputFolder::clear_failures(const fs::path& keep) const {
  std::error_code ignored;
  if (!fs::is_directory(failures(), ignored)) return;
  for (const fs::path& file : fs::directory_iterator(failures())) {
    if (file.extension() == ".safetensors" && !fs::equivalent(file, keep, ignored)) {
      fs::remove(file);
    }
  }
  if (!fs::is_symlink(failures())) fs::remove(failures(), ignored);  // only if it is now empty
}

}  // namespace attncheck
