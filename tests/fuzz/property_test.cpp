#include <unistd.h>

#include "cases/files/writers.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

std::string mutate(std::string text, Random& random) {
  constexpr std::string_view kTelling = "0129-+,.;:\"'[]{}()<>%@ \n\xff";
  for (Index n = 1 + random.below(3); n > 0 && text.size() > 2; --n) {
    const Index at = 1 + random.below(std::ssize(text) - 1);
    const Index length = random.below(12);
    switch (random.below(5)) {
      case 0: text.erase(at, length); break;
      case 1: text.insert(at, text.substr(1 + random.below(std::ssize(text) - 1), length)); break;
      case 2: text.insert(at, "4294967296"); break;
      case 3: text[at] = char(random.below(256)); break;
      default: text[at] = kTelling[random.below(std::ssize(kTelling))];
    }
  }
  return text;
}

TEST_CASE("a damaged file, report or PTX module is read or refused, and nothing else") {
  for (const std::string& seed : fuzz::seeds()) {
    const int reader = static_cast<unsigned char>(seed.front());
    CAPTURE(reader);
    REQUIRE(fuzz::feed(seed));
    Random random(reader, "damage");
    int refused = 0;
    for (int n = 0; n < 3000; ++n) refused += int(!fuzz::feed(mutate(seed, random)));
    CHECK(refused > 500);
    CHECK(refused < 3000);
  }
}

TEST_CASE("any case comes back from its file unchanged") {
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / fmt::format("attncheck-test-{}", getpid());
  for (std::uint64_t seed = 0; seed < 180; ++seed) {
    CAPTURE(seed);
    const Sample s = random_sample(seed, std::array{"fp16", "bf16", "fp32"}.at(seed % 3));
    const auto path =
        folder / std::to_string(seed) / std::array{"a.safetensors", "a.npz", "a/"}.at(seed / 3 % 3);
    write_case_file(path, s.problem, s.inputs, {{Operand::dk, s.inputs[Operand::k]}});
    const ProblemFile file = read_problem_file(path, {});
    CHECK(file.problem.dtype == s.problem.dtype);
    CHECK(file.problem.alibi_slopes == s.problem.alibi_slopes);
    CHECK(file.problem.cu_seqlens_k == s.problem.cu_seqlens_k);
    CHECK(file.outputs[Operand::dk] == s.inputs[Operand::k]);
    // The spare rows of a packed batch are saved with the poison that the kernel saw there.
    const auto is_alike = [&](Operand operand, Index rows) {
      bool alike = file.inputs[operand].shape() == s.inputs[operand].shape();
      for_each_position(s.inputs[operand].shape(), [&](const Position& at) {
        alike = alike && (at.row >= rows || file.inputs[operand][at] == s.inputs[operand][at]);
      });
      return alike;
    };
    CHECK(is_alike(Operand::q, s.problem.used_queries()));
    CHECK(is_alike(Operand::v, s.problem.used_keys()));
  }
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace attncheck::test
