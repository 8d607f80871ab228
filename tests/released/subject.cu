// A float32 kernel with every feature of the first release, which is compiled against the frozen
// copy of that release's header. One thread takes one row, so it is short and slow.

#include "include/attncheck.h"

namespace {

constexpr int kThreads = 32;
constexpr int kLargestHead = 24;

/// The sequence and query head that a block works on.
struct Head {
  const attncheck_call& c;
  int sequence;
  int head;

  [[nodiscard]] __device__ int length(const int32_t* offsets, int dense) const {
    return offsets ? offsets[sequence + 1] - offsets[sequence] : dense;
  }
  [[nodiscard]] __device__ int queries() const { return length(c.cu_seqlens_q, c.queries); }
  [[nodiscard]] __device__ int keys() const { return length(c.cu_seqlens_k, c.keys); }

  [[nodiscard]] __device__ float* row(const attncheck_tensor& t, const int32_t* offsets, int h,
                                      int i) const {
    const int64_t start = offsets ? offsets[sequence] * t.row_stride : sequence * t.batch_stride;
    return static_cast<float*>(t.data) + start + h * t.head_stride + i * t.row_stride;
  }
  [[nodiscard]] __device__ float* query_row(const attncheck_tensor& t, int i) const {
    return row(t, c.cu_seqlens_q, head, i);
  }
  [[nodiscard]] __device__ float* key_row(const attncheck_tensor& t, int j) const {
    return row(t, c.cu_seqlens_k, head / (c.heads / c.kv_heads), j);
  }
  [[nodiscard]] __device__ float& lse(int i) const {
    return c.cu_seqlens_q ? c.lse[head * c.total_queries + c.cu_seqlens_q[sequence] + i]
                          : c.lse[(sequence * c.heads + head) * c.queries + i];
  }

  [[nodiscard]] __device__ float dot(const float* a, const float* b) const {
    float sum = 0;
    for (int d = 0; d < c.head_size; ++d) sum += a[d] * b[d];
    return sum;
  }

  /// -inf for a hidden key. `slope` gets the derivative with respect to q . k.
  __device__ float score(int i, int j, float& slope) const {
    const int ahead = j - i - (c.mask == ATTNCHECK_CAUSAL_TOP_LEFT ? 0 : keys() - queries());
    const int right = c.mask == ATTNCHECK_NO_MASK ? c.window_right : 0;
    slope = c.scale;
    if ((right >= 0 && ahead > right) || (c.window_left >= 0 && -ahead > c.window_left)) {
      return -INFINITY;
    }
    float s = __fmul_rn(c.scale, dot(query_row(c.q, i), key_row(c.k, j)));
    if (c.softcap > 0) {
      const float t = tanhf(s / c.softcap);
      s = c.softcap * t;
      slope *= 1 - t * t;
    }
    return c.alibi_slopes ? s - c.alibi_slopes[sequence * c.heads + head] * float(abs(ahead)) : s;
  }

  /// Returns dS times the score's derivative. `p` gets the weight.
  __device__ float ds(int i, int j, float& p) const {
    float slope = 0;
    const float s = score(i, j, slope);
    p = s == -INFINITY ? 0 : expf(fminf(s - lse(i), 0));
    const float* d_o = query_row(c.d_o, i);
    return p == 0 ? 0 : p * slope * (dot(d_o, key_row(c.v, j)) - dot(d_o, query_row(c.o, i)));
  }
};

__device__ int own_row() {
  return int(blockIdx.x * blockDim.x + threadIdx.x);
}

__global__ void forward(attncheck_call c) {
  const Head h{c, int(blockIdx.z), int(blockIdx.y)};
  const int i = own_row();
  if (i >= h.queries()) return;
  float o[kLargestHead] = {};
  float m = -INFINITY;
  float l = 0;
  for (int j = 0; j < h.keys(); ++j) {
    float slope = 0;
    const float s = h.score(i, j, slope);
    if (s == -INFINITY) continue;
    const float rescale = expf(m - fmaxf(m, s));
    m = fmaxf(m, s);
    const float p = expf(s - m);
    l = l * rescale + p;
    for (int d = 0; d < c.head_size; ++d) o[d] = o[d] * rescale + p * h.key_row(c.v, j)[d];
  }
  for (int d = 0; d < c.head_size; ++d) h.query_row(c.o, i)[d] = l == 0 ? 0 : o[d] / l;
  h.lse(i) = m + logf(l);
}

__global__ void query_gradient(attncheck_call c) {
  const Head h{c, int(blockIdx.z), int(blockIdx.y)};
  const int i = own_row();
  if (i >= h.queries()) return;
  float dq[kLargestHead] = {};
  for (int j = 0; j < h.keys(); ++j) {
    float p = 0;
    const float ds = h.ds(i, j, p);
    for (int d = 0; d < c.head_size; ++d) dq[d] += ds * h.key_row(c.k, j)[d];
  }
  for (int d = 0; d < c.head_size; ++d) h.query_row(c.dq, i)[d] = dq[d];
}

__global__ void key_gradients(attncheck_call c) {
  const int group = c.heads / c.kv_heads;
  const Head first{c, int(blockIdx.z), int(blockIdx.y) * group};
  const int j = own_row();
  if (j >= first.keys()) return;
  float dk[kLargestHead] = {};
  float dv[kLargestHead] = {};
  for (int n = 0; n < group * first.queries(); ++n) {
    const Head h{c, first.sequence, first.head + n % group};
    const int i = n / group;
    float p = 0;
    const float ds = h.ds(i, j, p);
    for (int d = 0; d < c.head_size; ++d) {
      dk[d] += ds * h.query_row(c.q, i)[d];
      dv[d] += p * h.query_row(c.d_o, i)[d];
    }
  }
  for (int d = 0; d < c.head_size; ++d) {
    first.key_row(c.dk, j)[d] = dk[d];
    first.key_row(c.dv, j)[d] = dv[d];
  }
}

dim3 grid(const attncheck_call& c, int rows, int heads) {
  return {unsigned((rows + kThreads - 1) / kThreads), unsigned(heads), unsigned(c.batch)};
}

}  // namespace

const attncheck_declaration* attncheck_declare() {
  static const attncheck_declaration kDeclared{
      sizeof kDeclared,
      "released",
      ATTNCHECK_FP32,
      {8, kLargestHead},
      ATTNCHECK_STRIDED,
      ATTNCHECK_NO_MASK | ATTNCHECK_CAUSAL_BOTTOM_RIGHT | ATTNCHECK_CAUSAL_TOP_LEFT,
      ATTNCHECK_LSE | ATTNCHECK_BACKWARD | ATTNCHECK_UNEQUAL_LENGTHS | ATTNCHECK_GROUPED_HEADS |
          ATTNCHECK_ANY_SCALE | ATTNCHECK_WINDOW | ATTNCHECK_SOFTCAP | ATTNCHECK_ALIBI |
          ATTNCHECK_VARLEN | ATTNCHECK_SPLITS | ATTNCHECK_DETERMINISTIC};
  return &kDeclared;
}

size_t attncheck_workspace_bytes(const attncheck_call* call, int backward) {
  return 16 * call->heads + backward;
}

// It does not really split the keys. This shows in the report that the two fields arrived.
int attncheck_split_count(const attncheck_call* call) {
  return call->splits + 100 * call->deterministic;
}

int attncheck_forward(const attncheck_call* call) {
  if (call->size < sizeof *call || call->head_size > kLargestHead ||
      call->dtype != ATTNCHECK_FP32 || call->workspace == nullptr ||
      call->workspace_bytes != attncheck_workspace_bytes(call, 0)) {
    return 1;
  }
  auto* stream = static_cast<cudaStream_t>(call->stream);
  forward<<<grid(*call, call->queries, call->heads), kThreads, 0, stream>>>(*call);
  return 0;
}

int attncheck_backward(const attncheck_call* call) {
  query_gradient<<<grid(*call, call->queries, call->heads), kThreads>>>(*call);
  key_gradients<<<grid(*call, call->keys, call->kv_heads), kThreads>>>(*call);
  return 0;
}
