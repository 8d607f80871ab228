// attncheck-timer values|bounds|emulate|sanitize CASE-ID [RUNS]
// Prints the fewest seconds that one of the runs took.

#include <fmt/format.h>
#include <malloc.h>

#include <chrono>
#include <functional>

#include "cases/patterns.hpp"
#include "gate/subjects/cuda/cuda_subject.hpp"
#include "oracle/fast.hpp"
#include "support/errors.hpp"
#include "support/parallel.hpp"

namespace attncheck {
namespace {

void measure(std::string_view what, std::string_view id, int runs) {
  const Case c = parse_case(id);
  const Inputs inputs = make_inputs(c, 0);
  std::function<void()> run;
  std::unique_ptr<Subject> subject;
  if (what == "values") {
    run = [&] { fast_attention(c.problem, inputs); };
  } else if (what == "bounds") {
    run = [&] { bounded_attention(c.problem, inputs); };
  } else if (what == "emulate" || what == "sanitize") {
    subject = open_cuda_subject(bundled_kernel("fa2"), DeviceChoice::emulator);
    run = [&] {
      const KernelResult done = subject->execute(
          c, inputs, {.seconds = 600, .sanitize = what == "sanitize", .threads = spare_threads()});
      if (!done.outputs[Operand::dv]) throw InputError("the kernel did not run to its end");
    };
  } else {
    throw InputError("cannot time '{}'", what);
  }

  double best = HUGE_VAL;
  for (int n = 0; n < runs; ++n) {
    const auto start = std::chrono::steady_clock::now();
    run();
    best = std::min(
        best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  fmt::print("{}\n", best);
}

}  // namespace
}  // namespace attncheck

int main(int argc, char** argv) try {
  // As in the program itself.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  if (argc < 3) throw attncheck::InputError("benchmarks/cpu.py runs this program");
  attncheck::measure(argv[1], argv[2], argc > 3 ? std::stoi(argv[3]) : 1);
  return 0;
} catch (const std::exception& error) {
  std::ignore = std::fputs(error.what(), stderr);
  return 2;
}
