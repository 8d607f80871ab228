// Recovering a kernel's keep mask, and testing it.

#include "gate/judge/keep_mask.hpp"
#include "gate/run/judged_case.hpp"
#include "gate/subjects/model_subject.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

constexpr const char* kCase = "t/bf16/d16/q40-k70-b2-h2-alibi-drop0.25/normal";

/// The model, with its setup changed before each call.
class Altered : public ModelSubject {
 public:
  explicit Altered(std::function<void(Setup&)> alter)
      : ModelSubject({}), alter_(std::move(alter)) {}

  KernelResult execute(const Setup& setup, const Inputs& inputs,
                       const ptxemu::Settings& settings) override {
    Setup done = setup;
    alter_(done);
    return ModelSubject::execute(done, inputs, settings);
  }

 private:
  std::function<void(Setup&)> alter_;
};

CaseResult run(std::function<void(Setup&)> alter) {
  Altered subject(std::move(alter));
  return JudgedCase(make_test_case(parse_case(kCase), 0), subject, {}).result;
}

std::optional<Fault> fault_in(const std::function<bool(const Position&)>& drops) {
  Sample s = sample("fp16/d1/q128-k128-b2-h3-drop0.25/normal");
  Tensor& keep = s.inputs[Operand::keep] = Tensor(s.problem.score_shape());
  for_each_position(keep.shape(), [&](const Position& at) { keep[at] = double(!drops(at)); });
  const auto found = test_keep_mask(s.problem, s.inputs);
  return found ? std::optional(found->fault) : std::nullopt;
}

TEST_CASE("the recovered mask is the one that the kernel drew") {
  std::optional<std::uint64_t> seed;
  Altered subject([&](Setup& setup) { seed = seed.value_or(setup.dropout_seed); });
  const Case c = parse_case(kCase);
  const JudgedCase judged(make_test_case(c, 0), subject, {});
  CHECK(judged.result.verdict == Verdict::pass);
  CHECK(judged.inputs[Operand::keep] == Model{}.draw_keep_mask(c.problem, seed.value()));
}

TEST_CASE("a kernel whose mask the seed does not decide gets no pass") {
  std::uint64_t calls = 0;
  const CaseResult fickle = run([&](Setup& setup) { setup.dropout_seed = ++calls; });
  CHECK((fickle.is_not_run() && mentions(fickle.detail, "same seed")));
  CHECK(mentions(run([](Setup& setup) { setup.dropout_seed = 7; }).cause(), "another seed"));
}

TEST_CASE("a kernel that ignores dropout is told that its rate is wrong") {
  const CaseResult result = run([](Setup& setup) { setup.problem.dropout = 0; });
  CHECK(result.diagnosis.causes.at(0).name == "dropout-rate");
}

TEST_CASE(
    "a counter that two weights share is found, and a rate that is rounded to a byte is not") {
  const auto drawn = [](Index counter, double rate = 0.25) {
    return Random(counter, "draw").uniform() < rate;
  };
  const auto counter = [](Index slice, Index row, Index key) {
    return (slice * 256 + row) * 256 + key;
  };
  CHECK_FALSE(fault_in([&](const Position& at) {
                return drawn(counter(at.batch * 3 + at.head, at.row, at.column), 0.25 + 1.0 / 256);
              }).has_value());
  CHECK(fault_in([&](const Position& at) {
          return drawn(counter(at.batch + at.head, at.row, at.column));
        }) == Fault::dropout_same_sequences);
  CHECK(fault_in([&](const Position& at) {
          return drawn(counter(at.batch * 3 + at.head / 2, at.row, at.column));
        }) == Fault::dropout_same_heads);
  CHECK(fault_in([&](const Position& at) {
          return drawn(counter(at.batch * 3 + at.head, at.row % 64, at.column));
        }) == Fault::dropout_same_rows);
  CHECK(fault_in([&](const Position& at) {
          return drawn(counter(at.batch * 3 + at.head, at.row, at.column / 2));
        }) == Fault::dropout_same_keys);
  CHECK(fault_in([&](const Position& at) {
          return drawn(counter(at.batch * 3 + at.head, 0, at.row + at.column));
        }).has_value());
}

}  // namespace
}  // namespace attncheck::test
