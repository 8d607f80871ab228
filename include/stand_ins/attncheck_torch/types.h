// Part of the stand-in for PyTorch's C++ headers: element types, devices, options and errors.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <type_traits>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming): PyTorch's names
namespace c10 {

using std::nullopt;
using std::optional;

/// attncheck takes it as a refusal.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Parts>
[[noreturn]] void fail(const char* condition, const Parts&... parts) {
  std::ostringstream text;
  if constexpr (sizeof...(parts) == 0) {
    text << "expected " << condition;
  } else {
    (text << ... << parts);
  }
  throw Error(text.str());
}

inline void check(cudaError_t error) {
  if (error != cudaSuccess) fail("", "CUDA error: ", cudaGetErrorString(error));
}

/// at::Half and at::BFloat16, whose arithmetic goes through float.
template <class Native>
struct Narrow {
  Native bits;

  Narrow() = default;
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  __host__ __device__ Narrow(T x) : bits(static_cast<float>(x)) {}
  __host__ __device__ Narrow(Native x) : bits(x) {}
  __host__ __device__ operator float() const { return static_cast<float>(bits); }
  __host__ __device__ operator Native() const { return bits; }
  __host__ __device__ Narrow& operator+=(float x) { return *this = float(*this) + x; }
  __host__ __device__ Narrow& operator-=(float x) { return *this = float(*this) - x; }
  __host__ __device__ Narrow& operator*=(float x) { return *this = float(*this) * x; }
  __host__ __device__ Narrow& operator/=(float x) { return *this = float(*this) / x; }
};

using Half = Narrow<__half>;
using BFloat16 = Narrow<__nv_bfloat16>;

enum class ScalarType : std::uint8_t { Byte, Int, Long, Half, BFloat16, Float, Double };

constexpr ScalarType kByte = ScalarType::Byte, kUInt8 = kByte;
constexpr ScalarType kInt = ScalarType::Int, kInt32 = kInt;
constexpr ScalarType kLong = ScalarType::Long, kInt64 = kLong;
constexpr ScalarType kHalf = ScalarType::Half, kFloat16 = kHalf;
constexpr ScalarType kBFloat16 = ScalarType::BFloat16;
constexpr ScalarType kFloat = ScalarType::Float, kFloat32 = kFloat;
constexpr ScalarType kDouble = ScalarType::Double, kFloat64 = kDouble;

/// Calls visit() with a value of the type.
template <class Visit>
auto with_type(ScalarType type, const Visit& visit) {
  switch (type) {
    case kByte: return visit(std::uint8_t{});
    case kInt: return visit(std::int32_t{});
    case kLong: return visit(std::int64_t{});
    case kHalf: return visit(Half{});
    case kBFloat16: return visit(BFloat16{});
    case kFloat: return visit(float{});
    default: return visit(double{});
  }
}

inline std::int64_t elementSize(ScalarType type) {
  return with_type(type, [](auto x) { return std::int64_t{sizeof x}; });
}

inline std::ostream& operator<<(std::ostream& out, ScalarType type) {
  const std::vector<const char*> names{"Byte",     "Int",   "Long",  "Half",
                                       "BFloat16", "Float", "Double"};
  return out << names.at(static_cast<std::size_t>(type));
}

enum class DeviceType : std::uint8_t { CPU, CUDA };

constexpr DeviceType kCPU = DeviceType::CPU;
constexpr DeviceType kCUDA = DeviceType::CUDA;

class Device {
 public:
  Device(DeviceType type, int /*index*/ = 0) : type_(type) {}

  [[nodiscard]] DeviceType type() const { return type_; }
  [[nodiscard]] int index() const { return is_cuda() ? 0 : -1; }
  [[nodiscard]] bool is_cuda() const { return type_ == kCUDA; }
  bool operator==(const Device& other) const { return type_ == other.type_; }
  bool operator!=(const Device& other) const { return type_ != other.type_; }

 private:
  DeviceType type_;
};

/// As in PyTorch, a tensor is float32 and on the host unless it is told otherwise.
class TensorOptions {
 public:
  TensorOptions() = default;
  TensorOptions(ScalarType type) : type_(type) {}
  TensorOptions(Device device) : device_(device) {}
  TensorOptions(DeviceType device) : device_(device) {}

  [[nodiscard]] ScalarType dtype() const { return type_.value_or(kFloat); }
  [[nodiscard]] Device device() const { return device_.value_or(kCPU); }
  [[nodiscard]] TensorOptions dtype(ScalarType type) const { return merge_in(type); }
  [[nodiscard]] TensorOptions device(Device device, int /*index*/ = 0) const {
    return merge_in(device);
  }
  [[nodiscard]] TensorOptions requires_grad(bool /*wanted*/) const { return *this; }

  [[nodiscard]] TensorOptions merge_in(TensorOptions other) const {
    if (!other.type_) other.type_ = type_;
    if (!other.device_) other.device_ = device_;
    return other;
  }

 private:
  std::optional<ScalarType> type_;
  std::optional<Device> device_;
};

inline TensorOptions dtype(ScalarType type) {
  return type;
}
inline TensorOptions device(Device device) {
  return device;
}

struct IntArrayRef : std::vector<std::int64_t> {
  IntArrayRef(const vector& values) : vector(values) {}
  /// Of any integers: a launcher's sizes are often int, or size_t.
  template <class... Sizes, class = std::enable_if_t<(std::is_integral_v<Sizes> && ...)>>
  IntArrayRef(Sizes... sizes) : vector{static_cast<std::int64_t>(sizes)...} {}

  [[nodiscard]] vector vec() const { return *this; }
};

inline std::ostream& operator<<(std::ostream& out, const IntArrayRef& sizes) {
  out << '[';
  for (const std::int64_t& size : sizes) out << (&size == sizes.data() ? "" : ", ") << size;
  return out << ']';
}

}  // namespace c10
// NOLINTEND(readability-identifier-naming)

#define TORCH_CHECK(condition, ...)                           \
  do {                                                        \
    if (!(condition)) ::c10::fail(#condition, ##__VA_ARGS__); \
  } while (false)
#define TORCH_INTERNAL_ASSERT TORCH_CHECK
#define AT_ASSERTM TORCH_CHECK
#define TORCH_CHECK_EQ(a, b) TORCH_CHECK((a) == (b))
#define AT_ERROR(...) ::c10::fail("", __VA_ARGS__)
#define C10_CUDA_CHECK ::c10::check
#define AT_CUDA_CHECK ::c10::check
#define C10_CUDA_KERNEL_LAUNCH_CHECK() ::c10::check(cudaGetLastError())
