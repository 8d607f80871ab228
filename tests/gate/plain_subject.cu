// A plain, narrow, forward-only float32 kernel, with a thread for each query. The environment
// variable QUIRK makes it misbehave, or declare something else, in one named way.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "attncheck.h"

namespace {

constexpr int kHeadSize = 16;
constexpr int kThreads = 32;

bool quirk(std::string_view name) {
  const char* chosen = std::getenv("QUIRK");
  return chosen != nullptr && name == chosen;
}

/// The options that FlashAttention-2 and its peers disagree on, each taken the unusual way.
bool is_foreign() {
  return quirk("foreign") || quirk("foreign-undeclared");
}

__device__ float* row_of(const attncheck_tensor& t, int row) {
  return static_cast<float*>(t.data) + blockIdx.z * t.batch_stride + blockIdx.y * t.head_stride +
         row * t.row_stride;
}

__device__ __noinline__ float dot(const float* a, const float* b, int length) {
  float sum = 0;
  for (int d = 0; d < length; ++d) sum += a[d] * b[d];
  return sum;
}

/// `overrun` more keys are read, and given a weight of 0.
__global__ void attend(attncheck_call call, int overrun, bool accumulate) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i >= call.queries) return;
  const int visible = call.mask == ATTNCHECK_NO_MASK ? call.keys : i + call.keys - call.queries + 1;
  const float slope =
      call.alibi_slopes ? call.alibi_slopes[blockIdx.z * call.heads + blockIdx.y] : 0;
  const int origin = call.mask == ATTNCHECK_NO_MASK ? i + call.keys - call.queries : 0;

  float q[kHeadSize];
  float o[kHeadSize] = {};
  for (int d = 0; d < call.head_size; ++d) q[d] = row_of(call.q, i)[d];
  float m = -INFINITY;
  float l = 0;
  for (int j = 0; j < visible + overrun; ++j) {
    const int distance = call.mask == ATTNCHECK_NO_MASK ? -abs(origin - j) : j;
    const float s = j < visible ? fmaf(call.scale, dot(q, row_of(call.k, j), call.head_size),
                                       slope * float(distance))
                                : -INFINITY;
    const float rescale = expf(m - fmaxf(m, s));
    m = fmaxf(m, s);
    l = l * rescale + expf(s - m);
    for (int d = 0; d < call.head_size; ++d) {
      o[d] = o[d] * rescale + expf(s - m) * row_of(call.v, j)[d];
    }
  }
  for (int d = 0; d < call.head_size; ++d) {
    row_of(call.o, i)[d] = (accumulate ? row_of(call.o, i)[d] : 0) + (l == 0 ? 0 : o[d] / l);
  }
  if (call.lse) {
    call.lse[(blockIdx.z * call.heads + blockIdx.y) * call.queries + i] =
        l == 0 ? INFINITY : (m + logf(l)) / logf(2);
  }
}

__global__ void poke(float* at, float value) {
  *at = value;
}

/// It counts, so nothing shows that it will never end.
__global__ void spin(volatile float* flag) {
  unsigned tries = 0;
  while (*flag != 12345) ++tries;
  *flag = static_cast<float>(tries);
}

__global__ void wait_apart() {
  asm volatile("bar.sync %0;" ::"r"(threadIdx.x / 32));
}

__global__ void read_place(float* to) {
  unsigned multiprocessor = 0;
  asm("mov.u32 %0, %%smid;" : "=r"(multiprocessor));
  *to = static_cast<float>(multiprocessor);
}

void misbehave_on_host(const attncheck_call& call) {
  if (quirk("exit") || (quirk("exit-once") && call.queries == 64)) std::exit(0);
  if (quirk("fork-and-crash")) {
    if (fork() != 0) std::abort();
    pause();
  }
  if (quirk("host-read")) std::printf("%f", *static_cast<float*>(call.q.data));
  if (quirk("chatter")) std::puts("chatter");
  const bool stalls = quirk("stall") && call.queries == 64;
  if (stalls) std::fputs("stalled\n", stderr);
  for (volatile bool forever = stalls || quirk("host-loop"); forever;) {
  }
  void* managed = nullptr;
  if (quirk("unmodelled-call")) cudaMallocManaged(&managed, 4);
}

void misbehave_on_device(const attncheck_call& call) {
  auto* o = static_cast<float*>(call.o.data);
  const size_t elements = size_t{kHeadSize} * call.batch * call.heads * call.queries;
  if (quirk("zeros")) cudaMemset(o, 0, elements * sizeof(float));
  if (quirk("nans")) cudaMemset(o, 0xff, elements * sizeof(float));
  if (quirk("one-nan")) poke<<<1, 1>>>(o + elements - 1, NAN);
  if (quirk("overrun")) poke<<<1, 1>>>(o + elements, 0);
  if (quirk("wild")) poke<<<1, 1>>>(o + (1 << 28), 0);
  if (quirk("checks-and-exits") || quirk("checks-and-aborts")) {
    poke<<<1, 1>>>(o + (1 << 28), 0);
    if (cudaDeviceSynchronize() != cudaSuccess) {
      quirk("checks-and-exits") ? std::exit(1) : std::abort();
    }
  }
  if (quirk("waits")) cudaDeviceSynchronize();
  if (quirk("clobber")) poke<<<1, 1>>>(static_cast<float*>(call.k.data) + 3, 99);
  if (quirk("workspace")) poke<<<1, 1>>>(static_cast<float*>(call.workspace) + 2, 0);
  if (quirk("loop")) spin<<<1, 1>>>(o);
  if (quirk("deadlock")) wait_apart<<<1, 64>>>();
  if (quirk("unmodelled")) read_place<<<1, 1>>>(static_cast<float*>(call.workspace));
  if (quirk("bad-launch")) poke<<<1, 2048>>>(o, 0);
  if (quirk("shared-limit")) {
    cudaFuncSetAttribute(poke, cudaFuncAttributeMaxDynamicSharedMemorySize, 1024);
    poke<<<1, 1, 2048>>>(static_cast<float*>(call.workspace), 0);
  }
  cudaGetLastError();
}

}  // namespace

const attncheck_declaration* attncheck_declare() {
  static attncheck_declaration d{};
  d.size = sizeof d;
  d.name = quirk("odd-name") ? "<\x1b[2J\xff>" : "plain";
  d.dtypes = quirk("no-types") ? 0 : ATTNCHECK_FP32;
  d.head_sizes[0] = kHeadSize;
  d.layouts = ATTNCHECK_BHSD;
  d.masks = ATTNCHECK_NO_MASK;
  d.query_multiple = is_foreign() ? 1 : kThreads;
  if (quirk("bottom-right")) d.masks = ATTNCHECK_CAUSAL_BOTTOM_RIGHT;
  if (quirk("no-backward")) d.features = ATTNCHECK_BACKWARD;
  if (quirk("future")) d.features = 1U << 30;
  if (quirk("reads-padding")) d.conventions = ATTNCHECK_READS_PADDING;
  if (quirk("accumulates")) d.conventions = ATTNCHECK_ZEROED_OUTPUTS;
  if (quirk("old-header")) {  // whatever follows its size is not part of it
    d.size = offsetof(attncheck_declaration, fixed_scale);
    d.fixed_scale = NAN;
  }
  if (is_foreign()) {
    d.masks |= ATTNCHECK_CAUSAL_BOTTOM_RIGHT;
    d.features = ATTNCHECK_LSE | ATTNCHECK_UNEQUAL_LENGTHS | ATTNCHECK_ALIBI;
  }
  if (quirk("foreign")) {
    d.conventions = ATTNCHECK_LSE_BASE_2 | ATTNCHECK_ALIBI_BY_KEY;
    d.empty_row_lse = ATTNCHECK_EMPTY_PLUS_INF;
  }
  if (quirk("ignores-scale")) d.features = ATTNCHECK_ANY_SCALE;
  if (quirk("decode")) {
    d.query_multiple = 1;
    d.max_queries = 1;
    d.max_keys = 100;
    d.head_counts[0] = 3;
  }
  if (quirk("hang-on-load")) pause();
  if (quirk("abort-on-load")) std::abort();
  return &d;
}

size_t attncheck_workspace_bytes(const attncheck_call* /*call*/, int /*backward*/) {
  return 8;
}

int attncheck_forward(const attncheck_call* call) {
  if (quirk("refuse") || call->mask == ATTNCHECK_CAUSAL_TOP_LEFT) return 7;
  if (quirk("no-launch")) return 0;
  if (quirk("decode") && (call->queries > 1 || call->keys > 100 || call->heads != 3)) return 8;
  misbehave_on_host(*call);
  attncheck_call last = *call;
  if (quirk("last-entry")) {
    for (attncheck_tensor* t : {&last.q, &last.k, &last.v, &last.o}) {
      t->data = static_cast<float*>(t->data) + (last.batch - 1) * t->batch_stride;
    }
    last.batch = 1;
    call = &last;
  }
  if (quirk("ignores-scale")) {
    last.scale = 0.25F;
    call = &last;
  }
  const int blocks = (call->queries + kThreads - 1) / kThreads;
  const int overrun = quirk("reads-padding") || quirk("reads-padding-undeclared") ? 1 : 0;
  attend<<<dim3(blocks, call->heads, call->batch), quirk("unwritten") ? kThreads - 1 : kThreads>>>(
      *call, overrun, quirk("accumulates") || quirk("accumulates-undeclared"));
  misbehave_on_device(*call);
  return 0;
}
