// A kernel that declares everything, and ignores one thing, must fail every suite.

#include "cases/suites.hpp"
#include "gate/run/judged_case.hpp"
#include "gate/subjects/model_subject.hpp"
#include "tests/support.hpp"

namespace attncheck::test {
namespace {

using Neglect = std::function<void(Problem&, Inputs&)>;

class Negligent : public ModelSubject {
 public:
  explicit Negligent(Neglect neglect) : ModelSubject({}), neglect_(std::move(neglect)) {}

  KernelResult execute(const Setup& setup, const Inputs& inputs,
                       const ptxemu::Settings& settings) override {
    Setup done = setup;
    Inputs read = inputs;
    neglect_(done.problem, read);
    return ModelSubject::execute(done, read, settings);
  }

 private:
  Neglect neglect_;
};

std::map<std::string, Neglect> neglects() {
  std::map<std::string, Neglect> all;
  for (const Option& option : all_options()) {
    // The others change no true value, or come with a tensor. The audit has a fault for each.
    if (!option.describes_files() && option.feature != Feature::alibi) continue;
    all[std::string(option.name)] = [option](Problem& p, Inputs&) { option.drop(p); };
  }
  all["left of the window"] = [](Problem& p, Inputs&) { p.window.left = -1; };
  all["right of the window"] = [](Problem& p, Inputs&) { p.window.right = -1; };
  all["window without a mask"] = [](Problem& p, Inputs&) {
    if (p.causal == Causal::none) p.window = {};
  };
  for (const Causal mask : kCausals) {
    all[trait_of(mask)] = [mask](Problem& p, Inputs&) {
      if (p.causal == mask) {
        p.causal = mask == Causal::top_left ? Causal::bottom_right : Causal::top_left;
      }
    };
  }
  all["used lengths"] = [](Problem& p, Inputs&) { p.seqused_k.clear(); };
  all["boolean mask"] = [](Problem& p, Inputs& inputs) {
    p.mask.reset();
    inputs[Operand::mask] = {};
  };
  all["packing"] = [](Problem& p, Inputs&) {
    if (p.packed()) p.cu_seqlens_q = p.cu_seqlens_k = p.seqused_k = {};
  };
  for (const HeadSize size : all_capabilities().head_sizes) {
    all[head_size_trait(size)] = [size](Problem& p, Inputs& inputs) {
      if (head_size_of(p) == size) std::ranges::fill(inputs[Operand::k].values(), 0);
    };
  }
  return all;
}

bool fails(Subject& subject, const std::vector<Case>& cases) {
  return std::ranges::any_of(cases, [&](const Case& c) {
    return JudgedCase(make_test_case(c, 0), subject, {}).result.verdict == Verdict::fail;
  });
}

TEST_CASE("a kernel that ignores only one option, mask or head size fails every suite") {
  for (const Suite suite : kSuites) {
    const std::vector<Case> cases = make_suite(suite, all_capabilities());
    for (const auto& [name, neglect] : neglects()) {
      // Only the cases that the neglect touches can fail, and the others would take minutes.
      std::vector<Case> touched;
      for (const Case& c : cases) {
        Case changed = c;
        Inputs none;
        neglect(changed.problem, none);
        if (changed.id() != c.id() || name == head_size_trait(head_size_of(c.problem))) {
          touched.push_back(c);
        }
      }
      Negligent subject(neglect);
      INFO(name, " in ", name_of(suite));
      CHECK(fails(subject, touched));
    }
  }
  Negligent careful([](Problem&, Inputs&) {});
  CHECK_FALSE(fails(careful, make_suite(Suite::smoke, all_capabilities())));
}

}  // namespace
}  // namespace attncheck::test
