// Attention on the wmma interface to the tensor cores, with a PyTorch launcher: fp16, forward only,
// a warp for each 16 queries. This file knows nothing of attncheck.
//
//     attncheck run --kernel examples/cuda/wmma_glue.cu --source examples/cuda/wmma.cu

#include <mma.h>
#include <torch/extension.h>

namespace {

namespace wmma = nvcuda::wmma;

constexpr int kHeadSize = 64;
constexpr int kTile = 16;

template <class Use, class Layout>
using Operand = wmma::fragment<Use, kTile, kTile, kTile, half, Layout>;
using Sum = wmma::fragment<wmma::accumulator, kTile, kTile, kTile, float>;

struct __align__(32) Tiles {
  float s[kTile][kTile];
  half p[kTile][kTile];
  float o[kTile][kHeadSize];
};

__device__ void score(Tiles& tiles, const half* q, const half* k) {
  Sum s;
  wmma::fill_fragment(s, 0);
  for (int d = 0; d < kHeadSize; d += kTile) {
    Operand<wmma::matrix_a, wmma::row_major> a;
    Operand<wmma::matrix_b, wmma::col_major> b;
    wmma::load_matrix_sync(a, q + d, kHeadSize);
    wmma::load_matrix_sync(b, k + d, kHeadSize);
    wmma::mma_sync(s, a, b, s);
  }
  wmma::store_matrix_sync(tiles.s[0], s, kTile, wmma::mem_row_major);
}

/// For one row, of which the first `visible` keys are not masked.
__device__ void softmax_step(Tiles& tiles, int row, int visible, float scale, float& max,
                             float& sum) {
  const float old_max = max;
  for (int j = 0; j < visible; ++j) max = fmaxf(max, __fmul_rn(tiles.s[row][j], scale));
  const float rescale = __expf(old_max - max);
  sum *= rescale;
  for (int j = 0; j < kTile; ++j) {
    const float weight = j < visible ? __expf(__fmul_rn(tiles.s[row][j], scale) - max) : 0;
    tiles.p[row][j] = weight;
    sum += weight;
  }
  for (float& x : tiles.o[row]) x *= rescale;
}

__device__ void add_values(Tiles& tiles, const half* v) {
  Operand<wmma::matrix_a, wmma::row_major> p;
  wmma::load_matrix_sync(p, tiles.p[0], kTile);
  for (int d = 0; d < kHeadSize; d += kTile) {
    Operand<wmma::matrix_b, wmma::row_major> b;
    Sum o;
    wmma::load_matrix_sync(b, v + d, kHeadSize);
    wmma::load_matrix_sync(o, &tiles.o[0][d], kHeadSize, wmma::mem_row_major);
    wmma::mma_sync(o, p, b, o);
    wmma::store_matrix_sync(&tiles.o[0][d], o, kHeadSize, wmma::mem_row_major);
  }
}

__global__ void attend(const half* q, const half* k, const half* v, half* o, int length,
                       float scale, bool causal) {
  __shared__ Tiles tiles;
  const int row = static_cast<int>(threadIdx.x);
  const int first = static_cast<int>(blockIdx.x) * kTile;
  const auto at = [&](int i) { return (size_t{blockIdx.y} * length + i) * kHeadSize; };
  float max = -INFINITY;
  float sum = 0;
  for (int d = 0; d < kHeadSize && row < kTile; ++d) tiles.o[row][d] = 0;

  for (int key = 0; key < (causal ? first + kTile : length); key += kTile) {
    score(tiles, q + at(first), k + at(key));
    __syncwarp();
    if (row < kTile) {
      softmax_step(tiles, row, causal && key == first ? row + 1 : kTile, scale, max, sum);
    }
    __syncwarp();
    add_values(tiles, v + at(key));
    __syncwarp();
  }
  for (int d = 0; d < kHeadSize && row < kTile; ++d) o[at(first + row) + d] = tiles.o[row][d] / sum;
}

half* halves(const torch::Tensor& tensor) {
  return reinterpret_cast<half*>(tensor.data_ptr<at::Half>());
}

}  // namespace

/// Tensors are (batch, heads, length, 64).
torch::Tensor attention(const torch::Tensor& q, const torch::Tensor& k, const torch::Tensor& v,
                        double scale, bool causal) {
  TORCH_CHECK(q.is_cuda() && q.is_contiguous() && k.is_contiguous() && v.is_contiguous());
  TORCH_CHECK(k.sizes() == q.sizes() && v.sizes() == q.sizes(), "q, k and v must have one shape");
  TORCH_CHECK(q.size(3) == kHeadSize, "the head size must be 64, not ", q.size(3));
  TORCH_CHECK(q.size(2) % kTile == 0, "the length must be a multiple of 16");
  torch::Tensor o = torch::empty_like(q);
  attend<<<dim3(q.size(2) / kTile, q.size(0) * q.size(1)), 32>>>(
      halves(q), halves(k), halves(v), halves(o), q.size(2), scale, causal);
  return o;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("attention", &attention);
}
