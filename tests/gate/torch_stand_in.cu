// The stand-in for PyTorch's headers, against what PyTorch documents. Prints each check that fails.

#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>

#include "attncheck_torch.h"

namespace {

#define EXPECT(...) expect(#__VA_ARGS__, (__VA_ARGS__))

int checks = 0;

void expect(const char* text, bool holds) {
  ++checks;
  if (!holds) std::cout << "failed: " << text << '\n';
}

template <class Action>
std::string refusal(const Action& action) {
  try {
    action();
  } catch (const c10::Error& error) {
    return error.what();
  }
  return {};
}

template <class T>
__global__ void count(T* to) {
  to[threadIdx.x] = threadIdx.x;
  to[threadIdx.x] += 1;
}

std::vector<float> values(const torch::Tensor& tensor) {
  const torch::Tensor host = tensor.to(torch::kFloat).contiguous().cpu();
  return {host.data_ptr<float>(), host.data_ptr<float>() + host.numel()};
}

void check_values(torch::ScalarType type) {
  const torch::Tensor t = torch::empty({2, 3}, torch::dtype(type).device(torch::kCUDA));
  const at::cuda::OptionalCUDAGuard guard(device_of(t));
  EXPECT(std::isnan(values(t)[0]));
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, t.type(), "count", [&] {
    count<<<1, 6, 0, at::cuda::getCurrentCUDAStream()>>>(t.data_ptr<scalar_t>());
  });
  EXPECT(values(t.transpose(0, -1)) == std::vector<float>{1, 4, 2, 5, 3, 6});
  EXPECT(values(torch::full_like(t, -INFINITY))[5] == -INFINITY);
  t.view({-1}).zero_();
  EXPECT(values(t)[4] == 0);
}

void check_shapes() {
  const size_t rows = 5;
  const torch::Tensor t = torch::zeros({2, 3, rows, 8});
  EXPECT(!t.is_cuda() && t.dtype() == torch::kFloat32 && t.to(torch::kCUDA).type().is_cuda());
  EXPECT(t.strides() == torch::IntArrayRef{120, 40, 8, 1} && t.size(-2) == 5);
  EXPECT(torch::empty_like(t.transpose(1, 2)).strides() == torch::IntArrayRef{120, 8, 40, 1});
  EXPECT(t.transpose(1, 2).contiguous().strides() == torch::IntArrayRef{120, 24, 8, 1});
  EXPECT(torch::ones({7}, t.options().dtype(torch::kInt32)).data_ptr<int>()[6] == 1);
  EXPECT(!refusal([&] { return t.data_ptr<at::Half>(); }).empty());
  EXPECT(!refusal([&] { return t.view({7, -1}); }).empty());
  EXPECT(refusal([&] { TORCH_CHECK(t.dim() == 3, "got ", t.sizes()); }) == "got [2, 3, 5, 8]");
  EXPECT(refusal([&] { TORCH_CHECK(t.is_cuda()); }) == "expected t.is_cuda()");
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape): that fails the test
  for (const torch::ScalarType type : {torch::kHalf, torch::kBFloat16, torch::kFloat}) {
    check_values(type);
  }
  check_shapes();
  std::cout << checks << " checks\n";
}
