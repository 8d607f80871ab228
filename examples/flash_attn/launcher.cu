// Launches the official flash-attn 2.8.3 kernels from the PTX that run.py keeps, with the tiles
// that they use on an A100. Their own host code needs PyTorch and a GPU, so it is not what is
// checked.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "arguments.h"
#include "attncheck.h"

namespace {

using official::BackwardArguments;
using official::ForwardArguments;
using Numbers = std::vector<int>;

static_assert(sizeof(ForwardArguments) == 472 && sizeof(BackwardArguments) == 648);

constexpr int kMultiprocessors = 108;
constexpr int kPadding = 128;  // of the rows of each sequence in the float32 sums

int ceil_div(int a, int b) {
  return (a + b - 1) / b;
}

void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

Numbers operator+(Numbers a, const Numbers& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

cudaKernel_t load(const std::string& name) {
  const char* xdg = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  const std::string cache = xdg && *xdg ? xdg : std::string(home ? home : "") + "/.cache";
  const std::string path = cache + "/attncheck/flash-attn-2.8.3/" + name + ".ptx";
  std::stringstream file;
  if (!(file << std::ifstream(path).rdbuf())) {
    throw std::runtime_error(path + " is missing: use run.py");
  }
  const std::string ptx = file.str();
  const size_t start = ptx.find(".entry ") + 7;

  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryLoadData(&library, ptx.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  check(cudaLibraryGetKernel(&kernel, library,
                             ptx.substr(start, ptx.find('(', start) - start).c_str()));
  return kernel;
}

/// One kernel's tiles, as its template takes them.
struct Tiles {
  int head_size, rows, keys, warps;
  Numbers more;

  [[nodiscard]] Numbers numbers() const {
    const Numbers basic{head_size, rows, keys, warps};
    return basic + more + basic;
  }
};

class Pass {
 public:
  explicit Pass(const attncheck_call& call) : c_(call) {
    // No key is further than this from a diagonal, so it stands for no limit.
    const int reach = std::max(c_.queries, c_.keys);
    const int right = c_.mask == ATTNCHECK_NO_MASK ? c_.window_right : 0;
    causal_ = c_.mask != ATTNCHECK_NO_MASK && c_.window_left < 0;
    local_ = !causal_ && (c_.window_left >= 0 || right >= 0);
    left_ = c_.window_left < 0 ? reach : std::min(c_.window_left, reach);
    right_ = right < 0 ? reach : std::min(right, reach);
  }

  /// Their merge does not take packed batches, and their split kernel has no dropout.
  [[nodiscard]] int splits() const {
    return packed() || drops() ? 1 : std::clamp(c_.splits, 1, 128);
  }

  /// Where each part of the workspace starts, and then its size.
  [[nodiscard]] std::vector<size_t> workspace(bool backward) const {
    const size_t width = c_.head_size * sizeof(float);
    const size_t partial_rows = size_t{1} * splits() * c_.batch * c_.heads * c_.queries;
    const size_t expanded = c_.heads == c_.kv_heads ? 0 : key_rows() * c_.heads * width / 2;
    const std::vector<size_t> sizes =
        backward ? std::vector{sum_rows() * sizeof(float), slices() * sum_rows() * width, expanded,
                               expanded}
                 : std::vector{partial_rows * sizeof(float), partial_rows * width};
    std::vector<size_t> starts{256};  // after the state of dropout
    starts.reserve(sizes.size() + 1);
    for (const size_t size : sizes) starts.push_back(starts.back() + (size + 255) / 256 * 256);
    return starts;
  }

  void forward() const {
    ForwardArguments a = forward_arguments();
    const int d = c_.head_size;
    const bool appends = c_.k_new.data != nullptr;
    // Only the split kernel can look its keys up, or append.
    if (splits() == 1 && !c_.block_table && !c_.cache_batch_idx && !appends) {
      const Tiles tiles{d, 128, (d == 64 ? 128 : 64) / (drops() ? 2 : 1), 4, {0, 0}};
      launch("flash_fwd_kernel", tiles.numbers() + Numbers{drops()} + flags(tiles) + Numbers{0},
             tiles, dim3(ceil_div(c_.queries, tiles.rows), c_.batch, c_.heads),
             2 * d * (tiles.rows + 2 * tiles.keys), {&a});
      return;
    }
    a.partial_lse = part(false, 0);
    a.partial_o = part(false, 1);
    const Tiles tiles{d, 64, d == 64 ? 256 : 128, 4, {0, 0}};
    const int blocks = ceil_div(c_.queries, tiles.rows);
    launch("flash_fwd_splitkv_kernel",
           tiles.numbers() + flags(tiles) + Numbers{splits() > 1, appends}, tiles,
           splits() > 1 ? dim3(blocks, splits(), c_.batch * c_.heads)
                        : dim3(blocks, c_.batch, c_.heads),
           2 * d * (tiles.rows + 2 * tiles.keys), {&a});
    if (splits() == 1) return;
    const int rows = d == 64 ? 8 : 4;
    int bits = 1;
    while (1 << bits < splits()) ++bits;
    launch("flash_fwd_splitkv_combine_kernel", tiles.numbers() + Numbers{rows, bits, 1}, tiles,
           ceil_div(c_.batch * c_.heads * c_.queries, rows), 0, {&a});
  }

  void backward() const;

 private:
  [[nodiscard]] bool packed() const { return c_.cu_seqlens_q != nullptr; }
  [[nodiscard]] bool drops() const { return c_.dropout_p > 0; }
  [[nodiscard]] int padded_queries() const { return ceil_div(c_.queries, kPadding) * kPadding; }
  [[nodiscard]] size_t key_rows() const {
    return packed() ? c_.total_keys : size_t{1} * c_.batch * c_.keys;
  }
  [[nodiscard]] size_t sum_rows() const {
    return size_t{1} * c_.heads *
           (packed() ? c_.total_queries + kPadding * c_.batch : c_.batch * padded_queries());
  }
  [[nodiscard]] int slices() const {
    return c_.deterministic ? ceil_div(kMultiprocessors, c_.batch * c_.heads) : 1;
  }
  [[nodiscard]] void* part(bool backward, int index) const {
    return static_cast<char*>(c_.workspace) + workspace(backward).at(index);
  }

  /// Causal, local, ALiBi, whole tiles, whole channels, softcap. Not every mix is compiled.
  [[nodiscard]] Numbers flags(const Tiles& tiles) const {
    const bool alibi = c_.alibi_slopes != nullptr;
    const bool whole =
        !packed() && !c_.seqused_k && c_.queries % tiles.rows == 0 && c_.keys % tiles.keys == 0;
    return {causal_, local_, alibi, whole && !local_ && !alibi, !alibi, c_.softcap > 0};
  }

  void launch(std::string name, const Numbers& numbers, const Tiles& tiles, dim3 grid,
              int shared_bytes, std::vector<void*> arguments) const {
    static std::map<std::string, cudaKernel_t> loaded;
    name += c_.dtype == ATTNCHECK_BF16 ? "-bf16" : "-fp16";
    for (const int n : numbers) name += "-" + std::to_string(n);
    if (loaded.count(name) == 0) loaded.emplace(name, load(name));
    const void* kernel = loaded.at(name);
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
    check(
        cudaLaunchKernel(kernel, grid, 32 * tiles.warps, arguments.data(), shared_bytes, nullptr));
  }

  template <class Arguments>
  static void set(Arguments& a, void* (&pointers)[3],
                  std::initializer_list<attncheck_tensor> tensors) {
    int n = 0;
    for (const attncheck_tensor& t : tensors) {
      pointers[n] = t.data;
      a.batch_strides[n] = t.batch_stride;
      a.row_strides[n] = t.row_stride;
      a.head_strides[n++] = t.head_stride;
    }
  }

  [[nodiscard]] ForwardArguments forward_arguments() const {
    const float outer = c_.softcap > 0 ? c_.softcap : c_.scale;
    const float keep = 1 - c_.dropout_p;
    ForwardArguments a{.heads = c_.heads,
                       .kv_heads = c_.kv_heads,
                       .group = c_.heads / c_.kv_heads,
                       .o = c_.o.data,
                       .o_strides = {c_.o.batch_stride, c_.o.row_stride, c_.o.head_stride},
                       .lse = c_.lse,
                       .batch = c_.batch,
                       .queries = c_.queries,
                       .keys = c_.keys,
                       .head_size = c_.head_size,
                       .padded_queries = padded_queries(),
                       .padded_keys = ceil_div(c_.keys, kPadding) * kPadding,
                       .padded_head_size = c_.head_size,
                       .total_queries = c_.total_queries,
                       .outer_scale = outer,
                       .outer_scale_base_2 = static_cast<float>(outer * M_LOG2E),
                       .cu_seqlens_q = c_.cu_seqlens_q,
                       .cu_seqlens_k = c_.cu_seqlens_k,
                       .keep_probability = keep,
                       .keep_byte = static_cast<uint8_t>(keep * 255.0),
                       .keep_reciprocal = 1 / keep,
                       .gradient_scale = outer / keep,
                       .window_left = causal_ || local_ ? left_ : -1,
                       .window_right = causal_ || local_ ? right_ : -1,
                       .inner_scale = c_.softcap > 0 ? c_.scale / c_.softcap : 0,
                       .seed = c_.dropout_seed,
                       .random_state = c_.workspace,
                       .is_bf16 = c_.dtype == ATTNCHECK_BF16,
                       .is_causal = causal_,
                       .offsets_are_cumulative = true,
                       .splits = splits(),
                       .alibi_slopes = c_.alibi_slopes,
                       .alibi_batch_stride = c_.heads,
                       .lse_is_packed = packed()};
    set(a, a.inputs, {c_.q, c_.k, c_.v});
    set_cache(a);
    return a;
  }

  void set_cache(ForwardArguments& a) const {
    if (packed()) {
      a.used_keys = c_.seqused_k;
    } else if (c_.seqused_k) {  // as flash_attn_with_kvcache gives them
      a.cu_seqlens_k = c_.seqused_k;
      a.offsets_are_cumulative = false;
    }
    a.left_padding = c_.cache_leftpad;
    a.slots = c_.cache_batch_idx;
    a.block_table = c_.block_table;
    a.block_table_stride = c_.pages_per_sequence;
    a.page_size = std::max(c_.page_size, 1);
    a.new_keys = c_.k_new.data ? c_.queries : 0;
    for (const int n : {0, 1}) {
      const attncheck_tensor& rows = n == 0 ? c_.k_new : c_.v_new;
      a.new_rows[n] = rows.data;
      a.new_batch_strides[n] = rows.batch_stride;
      a.new_row_strides[n] = rows.row_stride;
      a.new_head_strides[n] = rows.head_stride;
    }
  }

  const attncheck_call& c_;
  bool causal_;
  bool local_;
  int left_;
  int right_;
};

/// Their kernels write dK and dV for each query head, and leave the sum to PyTorch. A block takes a
/// key, and a thread a channel.
template <class T>
__global__ void sum_group(attncheck_call c, const T* from, attncheck_tensor to) {
  if (c.cu_seqlens_k && blockIdx.x >= c.cu_seqlens_k[c.batch]) return;
  const int64_t keys = c.cu_seqlens_k ? c.total_keys : c.keys;
  const int group = c.heads / c.kv_heads;
  float sum = 0;
  for (int n = 0; n < group; ++n) {
    sum += float(
        from[(int64_t{blockIdx.x} * c.heads + blockIdx.y * group + n) * c.head_size + threadIdx.x]);
  }
  static_cast<T*>(to.data)[blockIdx.x / keys * to.batch_stride + blockIdx.x % keys * to.row_stride +
                           blockIdx.y * to.head_stride + threadIdx.x] = sum;
}

void Pass::backward() const {
  const int d = c_.head_size;
  const bool grouped = c_.heads != c_.kv_heads;
  const auto expanded = [&](int index) {
    return attncheck_tensor{part(true, index), int64_t{c_.keys} * c_.heads * d,
                            int64_t{c_.heads} * d, d};
  };
  BackwardArguments a{
      .forward = forward_arguments(),
      .d_o = c_.d_o.data,
      .dq_sums = part(true, 1),
      .do_strides = {c_.d_o.batch_stride, c_.d_o.row_stride, c_.d_o.head_stride},
      .delta = part(true, 0),
      .deterministic = c_.deterministic != 0,
      .dq_sums_stride = c_.deterministic ? static_cast<int64_t>(sum_rows()) * d : 0};
  set(a, a.gradients, {c_.dq, grouped ? expanded(2) : c_.dk, grouped ? expanded(3) : c_.dv});
  const std::array<uint64_t, 2> random_state{c_.dropout_seed, 0};
  check(cudaMemcpy(c_.workspace, random_state.data(), sizeof random_state, cudaMemcpyHostToDevice));
  if (a.deterministic) check(cudaMemset(a.dq_sums, 0, slices() * sum_rows() * d * sizeof(float)));

  const Tiles tiles =
      d == 64 ? Tiles{d, 128, 128, 8, {4, 4, 4, 0, 0}} : Tiles{d, 64, 128, 8, {2, 4, 2, 0, 0}};
  const dim3 by_rows(ceil_div(c_.queries, tiles.rows), c_.batch, c_.heads);
  int sums = slices();
  launch("flash_bwd_dot_do_o_kernel", Numbers{!a.deterministic} + tiles.numbers(), tiles, by_rows,
         0, {&a});
  launch("flash_bwd_dq_dk_dv_loop_seqk_parallel_kernel",
         tiles.numbers() + Numbers{drops()} + flags(tiles), tiles,
         dim3(a.deterministic ? sums : ceil_div(c_.keys, tiles.keys), c_.batch, c_.heads),
         2 * (d * (3 * tiles.rows + 2 * tiles.keys) + 2 * tiles.rows * tiles.keys), {&a});
  launch("flash_bwd_convert_dq_kernel", tiles.numbers(), tiles, by_rows, 2 * tiles.rows * d,
         {&a, &sums});

  for (int n = 0; grouped && n < 2; ++n) {
    const dim3 grid(key_rows(), c_.kv_heads);
    const attncheck_tensor& to = n == 0 ? c_.dk : c_.dv;
    if (c_.dtype == ATTNCHECK_BF16) {
      sum_group<<<grid, d>>>(c_, static_cast<const __nv_bfloat16*>(part(true, 2 + n)), to);
    } else {
      sum_group<<<grid, d>>>(c_, static_cast<const __half*>(part(true, 2 + n)), to);
    }
  }
}

bool is_declared(const attncheck_call& call) {
  return call.dtype != ATTNCHECK_FP32 && call.page_size % 256 == 0 &&
         (call.head_size == 64 || call.head_size == 128);
}

}  // namespace

const attncheck_declaration* attncheck_declare() {
  static const attncheck_declaration kDeclaration{
      .size = sizeof kDeclaration,
      .name = "flash-attn 2.8.3",
      .dtypes = ATTNCHECK_FP16 | ATTNCHECK_BF16,
      .head_sizes = {64, 128},
      .layouts = ATTNCHECK_STRIDED,
      .masks = ATTNCHECK_NO_MASK | ATTNCHECK_CAUSAL_BOTTOM_RIGHT,
      .features = ATTNCHECK_LSE | ATTNCHECK_BACKWARD | ATTNCHECK_UNEQUAL_LENGTHS |
                  ATTNCHECK_GROUPED_HEADS | ATTNCHECK_ANY_SCALE | ATTNCHECK_WINDOW |
                  ATTNCHECK_SOFTCAP | ATTNCHECK_ALIBI | ATTNCHECK_VARLEN | ATTNCHECK_SPLITS |
                  ATTNCHECK_DETERMINISTIC | ATTNCHECK_DROPOUT | ATTNCHECK_PAGED |
                  ATTNCHECK_LEFT_PADDING | ATTNCHECK_CACHE_SLOTS | ATTNCHECK_APPEND,
      .conventions = ATTNCHECK_ALIBI_BY_KEY | ATTNCHECK_FINITE_BEFORE_WINDOW,
      .empty_row_lse = ATTNCHECK_EMPTY_PLUS_INF,
      .preconditions = ATTNCHECK_DROPOUT_WITHOUT_SOFTCAP,
      .page_sizes = {256}};
  return &kDeclaration;
}

size_t attncheck_workspace_bytes(const attncheck_call* call, int backward) {
  return Pass(*call).workspace(backward != 0).back();
}

int attncheck_split_count(const attncheck_call* call) {
  return Pass(*call).splits();
}

int attncheck_forward(const attncheck_call* call) {
  if (!is_declared(*call)) return 1;
  Pass(*call).forward();
  return 0;
}

int attncheck_backward(const attncheck_call* call) {
  Pass(*call).backward();
  return 0;
}
