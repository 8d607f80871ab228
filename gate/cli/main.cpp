#include <malloc.h>

#include <csignal>
#include <iostream>

#include "gate/cli/commands.hpp"
#include "results/text.hpp"
#include "support/errors.hpp"

namespace attncheck::cli {
namespace {

Status complain(const char* message, Status status) {
  std::cerr << "attncheck: " << printable(message) << '\n';
  return status;
}

Status guarded_dispatch(int argc, char** argv) {
  try {
    const Status status = dispatch(argc, argv);
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    return complain("cannot write to standard output", Status::bad_usage);
  } catch (const InputError& error) {
    return complain(error.what(), Status::bad_usage);
  } catch (const std::filesystem::filesystem_error& error) {
    return complain(error.what(), Status::bad_usage);
  } catch (const std::bad_alloc&) {
    return complain("out of memory", Status::undecided);
  } catch (const std::exception& error) {  // Unavailable, or a defect here: no verdict either way
    return complain(error.what(), Status::undecided);
  }
}

}  // namespace
}  // namespace attncheck::cli

int main(int argc, char** argv) {
  // Each case takes and frees many tensors. Giving them back to the system costs a tenth of a run.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  // A write past a quota then fails like one to a full disk, and is reported.
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  return static_cast<int>(attncheck::cli::guarded_dispatch(argc, argv));
}
