#include "gate/tools/audit/rules.hpp"

#include <fmt/format.h>

#include "gate/model/model.hpp"
#include "oracle/fast.hpp"

namespace attncheck {
namespace {

// What flash-attention's and PyTorch's tests add, so that a baseline with no error fails nothing.
constexpr double kFloor = 1e-5;

/// Where the reference itself is NaN, nothing is held against the kernel.
bool close(const Tensor& got, const Tensor& reference, const Tolerance& t) {
  return std::ranges::equal(got.values(), reference.values(), [&](double x, double r) {
    return x == r || std::isnan(r) ||
           (std::isfinite(r) && std::abs(x - r) <= t.atol + t.rtol * std::abs(r));
  });
}

Tensor rounded(Tensor tensor, DType type) {
  for (double& x : tensor.values()) x = round_to(type, x);
  return tensor;
}

/// The largest absolute error of any element, which is infinite if one is NaN.
double largest_error(const Tensor& got, const Tensor& reference) {
  double largest = 0;
  for (std::size_t n = 0; n < got.values().size(); ++n) {
    const double error = std::abs(got.values()[n] - reference.values()[n]);
    largest = std::isnan(error) ? HUGE_VAL : std::max(largest, error);
  }
  return largest;
}

bool flash_attention(const PeerReferences& b, Operand output, const Tensor& got, bool adds_ulp) {
  if (output == Operand::lse) return true;
  const Tensor reference = rounded(b.truth[output], b.type);
  double floor = kFloor;
  if (adds_ulp) {
    // Twice what adding 0.3 and taking it away again does to the reference.
    Tensor moved = reference;
    for (double& x : moved.values()) x = round_to(b.type, round_to(b.type, x + 0.3) - 0.3);
    floor = 2 * largest_error(moved, reference);
  }
  const double factor = is_gradient(output) ? 3 : 2;
  return largest_error(got, reference) <=
         factor * largest_error(b.plain[output], reference) + floor;
}

bool flash_attention_2(const PeerReferences& b, Operand output, const Tensor& got) {
  return flash_attention(b, output, got, false);
}

bool flash_attention_3(const PeerReferences& b, Operand output, const Tensor& got) {
  return flash_attention(b, output, got, true);
}

bool pytorch(const PeerReferences& b, Operand output, const Tensor& got) {
  constexpr PerOperand<double> kFactors{{Operand::o, 4},
                                        {Operand::dq, 180},
                                        {Operand::dk, 16},
                                        {Operand::dv, 4},
                                        {Operand::dbias, 45}};
  const Tensor& truth = b.truth[output];
  return output == Operand::lse || output == Operand::dsinks ||
         largest_error(got, truth) <=
             kFactors[output] * largest_error(rounded(truth, b.type), truth) + kFloor;
}

bool cudnn(const PeerReferences& b, Operand output, const Tensor& got) {
  return close(got, b.truth[output], {is_gradient(output) ? 7e-2 : 2e-2, 2e-2});
}

bool xformers(const PeerReferences& b, Operand output, const Tensor& got) {
  const bool fp16 = b.type == DType::fp16;
  Tolerance t = fp16 ? Tolerance{4e-3, 4e-4} : Tolerance{2e-2, 5e-3};
  if (is_gradient(output)) t = fp16 ? Tolerance{0.2, 0.02} : Tolerance{0.9, 0.1};
  return close(got, b.truth[output], output == Operand::lse ? Tolerance{2e-4, 2e-4} : t);
}

bool flashinfer(const PeerReferences& b, Operand output, const Tensor& got) {
  const double t = b.type == DType::fp16 ? 1e-3 : 1e-2;
  return is_gradient(output) ||
         close(got, b.truth[output], b.quantised ? Tolerance{1e-2, 0.2} : Tolerance{t, t});
}

bool vllm(const PeerReferences& b, Operand output, const Tensor& got) {
  return output != Operand::o ||
         close(got, b.truth[output], b.quantised ? Tolerance{0.15, 0.15} : Tolerance{1.5e-2, 1e-2});
}

bool triton(const PeerReferences& b, Operand output, const Tensor& got) {
  return output == Operand::lse || close(got, b.plain[output], {1e-2, 0});
}

bool llama_cpp(const PeerReferences& b, Operand output, const Tensor& got) {
  if (output != Operand::o) return true;
  double errors = 0;
  double squares = 0;
  for (std::size_t n = 0; n < got.values().size(); ++n) {
    const double truth = b.truth[Operand::o].values()[n];
    errors += (got.values()[n] - truth) * (got.values()[n] - truth);
    squares += truth * truth;
  }
  return errors <= 5e-4 * squares;
}

bool kernelbench(const PeerReferences& b, Operand output, const Tensor& got) {
  return output != Operand::o || close(got, rounded(b.truth[Operand::o], b.type), {1e-2, 1e-2});
}

constexpr Method kPlain{.keys = kWholeRow,
                        .uses_rounded_p = true,
                        .scales_ds_first = true,
                        .delta = Delta::weights,
                        .prescale = Prescale::k,
                        .normalises_first = true,
                        .narrow_products = true};

}  // namespace

PeerReferences::PeerReferences(const Problem& problem, const Inputs& inputs)
    : type(problem.output_type()),
      quantised(problem.quantised()),
      truth(fast_attention(problem, inputs)),
      plain(Model{kPlain}.run(problem, inputs)) {}

PerOperand<bool> Rule::rejections(const PeerReferences& references, const Outputs& got) const {
  PerOperand<bool> rejected;
  for (const Operand output : kOutputs) {
    rejected[output] = !accepts(references, output, got[output]);
  }
  return rejected;
}

bool Rule::accepts_rate(const Problem& problem, const Tensor& keep) const {
  const double dropped =
      double(std::ranges::count(keep.values(), 0)) / double(keep.values().size());
  return std::abs(dropped - problem.dropout) <= rate_tolerance;
}

std::vector<Rule> make_rules(const std::optional<Tolerance>& user) {
  std::vector<Rule> rules{
      {"flash-attention 2", "largest error at most 2 times plain attention's; gradients 3 times",
       Values::normal, flash_attention_2, true, true, 0.01},
      {"flash-attention 3", "the same, plus about an ulp", Values::normal, flash_attention_3, true,
       true},
      {"PyTorch", "largest error at most 4 times that of one rounding; dQ 180, dK 16, dV 4 times",
       Values::unit_interval, pytorch},
      {"cuDNN", "atol 2e-2 and rtol 2e-2, LSE too; gradients atol 7e-2", Values::sparse_integers,
       cudnn},
      {"xformers", "atol 4e-3 in fp16 and 2e-2 in bf16; gradients 0.2 and 0.9; LSE 2e-4",
       Values::triple_normal, xformers},
      {"FlashInfer", "O and LSE within 1e-3 in fp16 and 1e-2 in bf16; FP8 atol 1e-2 and rtol 0.2",
       Values::normal, flashinfer},
      {"vLLM", "O within atol 1.5e-2 and rtol 1e-2; FP8 0.15 for both", Values::normal, vllm},
      {"Triton tutorial", "within 1e-2 of plain attention, in fp16", Values::half_normal, triton,
       false},
      {"llama.cpp", "O's squared error at most 5e-4 of its square", Values::plus_minus_one,
       llama_cpp},
      {"KernelBench", "O within atol 1e-2 and rtol 1e-2", Values::unit_interval, kernelbench}};
  if (user) {
    rules.push_back({"yours", fmt::format("atol {:g} and rtol {:g}", user->atol, user->rtol),
                     Values::normal,
                     [t = *user](const PeerReferences& b, Operand output, const Tensor& got) {
                       return output == Operand::lse || close(got, b.truth[output], t);
                     }});
  }
  return rules;
}

}  // namespace attncheck
