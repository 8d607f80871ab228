// The stand-in for PyTorch's headers, against what PyTorch documents. Prints each check that fails.

#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/python.h>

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

using Values = std::vector<float>;

void check_types() {
  const torch::Tensor t = torch::tensor({-3, 0, 100});
  EXPECT(t.dtype() == torch::kLong && t.to(torch::kInt8).data_ptr<int8_t>()[0] == -3);
  EXPECT(values(t.to(torch::kBool)) == Values{1, 0, 1} && torch::kChar == torch::kInt8);
  EXPECT(values(t.to(torch::kFloat8_e4m3fn)) == Values{-3, 0, 96});  // a tie, between 96 and 104
  const at::Half big = 2048;
  EXPECT(big + at::Half(1) == 2048 && big + 1 == big && big + 1.0F == 2049 && -big < big * 0.5);
  EXPECT(c10::str(t.cuda().options()) == "TensorOptions(dtype=Long, device=cuda:0)");
}

void check_views() {
  const torch::Tensor t = torch::arange(12, torch::kCUDA).view({3, 4});
  EXPECT(values(t[1]) == Values{4, 5, 6, 7} && t[-1][2].item<int>() == 10);
  EXPECT(values(t.slice(1, 1, 9, 2)) == Values{1, 3, 5, 7, 9, 11});
  EXPECT(values(t.narrow(0, -1, 1).squeeze(0)) == Values{8, 9, 10, 11});
  EXPECT(t.unsqueeze(1).expand({-1, 5, 4}).strides() == torch::IntArrayRef{4, 0, 1});
  EXPECT(!refusal([&] { return t.expand({2, 4}); }).empty());
}

void check_arithmetic() {
  const torch::Tensor t =
      torch::arange(6, torch::dtype(torch::kHalf).device(torch::kCUDA)).view({2, 3});
  EXPECT(values(1 - t * 0.5) == Values{1, 0.5, 0, -0.5, -1, -1.5});
  EXPECT((t * 0.5).dtype() == torch::kHalf && (t + t.to(torch::kFloat)).dtype() == torch::kFloat);
  EXPECT(values(t / t.sum(-1, true).clamp_max(4))[5] == 1.25);
  EXPECT(values(torch::arange(2) / 2) == Values{0, 0.5} && t.max().item<float>() == 5);
  EXPECT(values(torch::sum_out(t.new_empty({3}), t, {0})) == Values{3, 5, 7});
  t[0] += torch::ones({3}).cuda().exp2();
  EXPECT(values(t) == Values{2, 3, 4, 3, 4, 5});
}

__global__ void mark(torch::PackedTensorAccessor32<float, 2, torch::RestrictPtrTraits> to) {
  to[to.size(0) - 1][0] = 7;
}

void check_accessors() {
  const torch::Tensor t = torch::zeros({2, 3}, torch::kCUDA);
  mark<<<1, 1>>>(t.transpose(0, 1).packed_accessor32<float, 2, torch::RestrictPtrTraits>());
  const torch::Tensor host = t.cpu();
  EXPECT(host.accessor<float, 2>()[0][2] == 7);
  EXPECT(!refusal([&] { return host.accessor<float, 3>(); }).empty());
}

int imports = 0;

void check_python() {
  const py::object config;
  config.attr("tile") = 64;
  config.attr("dtype").attr("to_torch") = torch::kHalf;
  EXPECT(py::cast<int>(config.attr("tile")) == 64);
  EXPECT(config.attr("dtype").attr("to_torch")().cast<torch::ScalarType>() == torch::kHalf);
  EXPECT(refusal([&] { return py::cast<int>(config.attr("warps")); }).find("'warps'") !=
         std::string::npos);
  attncheck_import_modules();
  EXPECT(imports == 1);
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.doc() = "a test";
  m.def("values", &values, "its values", py::arg("tensor") = py::none());
  ++imports;
}

int main() {  // NOLINT(bugprone-exception-escape): that fails the test
  for (const torch::ScalarType type : {torch::kHalf, torch::kBFloat16, torch::kFloat}) {
    check_values(type);
  }
  check_shapes();
  check_types();
  check_views();
  check_arithmetic();
  check_accessors();
  check_python();
  std::cout << checks << " checks\n";
}
