// Part of the stand-in for PyTorch's C++ headers: element types, devices, options and errors.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>

#include <array>
#include <cstdint>
#include <iostream>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <tuple>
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
std::string str(const Parts&... parts) {
  std::ostringstream text;
  ((text << parts), ...);
  return text.str();
}

template <class... Parts>
[[noreturn]] void fail(const char* condition, const Parts&... parts) {
  throw Error(sizeof...(parts) == 0 ? str("expected ", condition) : str(parts...));
}

inline void check(cudaError_t error) {
  if (error != cudaSuccess) fail("", "CUDA error: ", cudaGetErrorString(error));
}

/// at::Half and the other narrow floats, whose arithmetic goes through float.
template <class Native>
struct Narrow {
  Native bits;

  Narrow() = default;
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  __host__ __device__ Narrow(T x) : bits(static_cast<float>(x)) {}
  __host__ __device__ Narrow(Native x) : bits(x) {}
  __host__ __device__ operator float() const { return static_cast<float>(bits); }
  __host__ __device__ operator Native() const { return bits; }
  __host__ __device__ Narrow operator-() const { return -float(*this); }
  __host__ __device__ Narrow& operator+=(float x) { return *this = float(*this) + x; }
  __host__ __device__ Narrow& operator-=(float x) { return *this = float(*this) - x; }
  __host__ __device__ Narrow& operator*=(float x) { return *this = float(*this) * x; }
  __host__ __device__ Narrow& operator/=(float x) { return *this = float(*this) / x; }
};

/// As in PyTorch, a float or a double beside a narrow float gives that type, and an integer does
/// not.
template <class A, class B, class = void>
struct Mixed {};
template <class N>
struct Mixed<Narrow<N>, Narrow<N>> {
  using Wide = float;
  using Result = Narrow<N>;
};
template <class N, class T>
struct Mixed<Narrow<N>, T, std::enable_if_t<std::is_arithmetic_v<T>>> {
  using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;
  using Result = std::conditional_t<std::is_floating_point_v<T>, T, Narrow<N>>;
};
template <class N, class T>
struct Mixed<T, Narrow<N>, std::enable_if_t<std::is_arithmetic_v<T>>> : Mixed<Narrow<N>, T> {};

// NOLINTBEGIN(bugprone-macro-parentheses): an operator
#define ATTNCHECK_OPERATOR(sign, result)                               \
  template <class A, class B, class Wide = typename Mixed<A, B>::Wide> \
  __host__ __device__ result operator sign(const A& a, const B& b) {   \
    return static_cast<Wide>(a) sign static_cast<Wide>(b);             \
  }
// NOLINTEND(bugprone-macro-parentheses)
template <class A, class B>
using MixedResult = typename Mixed<A, B>::Result;
#define ATTNCHECK_RESULT MixedResult<A, B>
ATTNCHECK_OPERATOR(+, ATTNCHECK_RESULT)
ATTNCHECK_OPERATOR(-, ATTNCHECK_RESULT)
ATTNCHECK_OPERATOR(*, ATTNCHECK_RESULT)
ATTNCHECK_OPERATOR(/, ATTNCHECK_RESULT)
ATTNCHECK_OPERATOR(==, bool)
ATTNCHECK_OPERATOR(!=, bool)
ATTNCHECK_OPERATOR(<, bool)
ATTNCHECK_OPERATOR(<=, bool)
ATTNCHECK_OPERATOR(>, bool)
ATTNCHECK_OPERATOR(>=, bool)
#undef ATTNCHECK_RESULT
#undef ATTNCHECK_OPERATOR

using Half = Narrow<__half>;
using BFloat16 = Narrow<__nv_bfloat16>;
using Float8_e4m3fn = Narrow<__nv_fp8_e4m3>;
using Float8_e5m2 = Narrow<__nv_fp8_e5m2>;

// clang-format off
enum class ScalarType : std::uint8_t {
  Bool, Byte, Char, Short, Int, Long, Float8_e4m3fn, Float8_e5m2, Half, BFloat16, Float, Double
};
inline constexpr std::array kScalarTypeNames{
  "Bool", "Byte", "Char", "Short", "Int", "Long", "Float8_e4m3fn", "Float8_e5m2", "Half", "BFloat16",
  "Float", "Double"};
using ElementTypes = std::tuple<
  bool, std::uint8_t, std::int8_t, std::int16_t, std::int32_t, std::int64_t, Float8_e4m3fn,
  Float8_e5m2, Half, BFloat16, float, double>;
// clang-format on

constexpr ScalarType kBool = ScalarType::Bool;
constexpr ScalarType kByte = ScalarType::Byte, kUInt8 = kByte, kU8 = kByte;
constexpr ScalarType kChar = ScalarType::Char, kInt8 = kChar, kI8 = kChar;
constexpr ScalarType kShort = ScalarType::Short, kInt16 = kShort, kI16 = kShort;
constexpr ScalarType kInt = ScalarType::Int, kInt32 = kInt, kI32 = kInt;
constexpr ScalarType kLong = ScalarType::Long, kInt64 = kLong, kI64 = kLong;
constexpr ScalarType kFloat8_e4m3fn = ScalarType::Float8_e4m3fn;
constexpr ScalarType kFloat8_e5m2 = ScalarType::Float8_e5m2;
constexpr ScalarType kHalf = ScalarType::Half, kFloat16 = kHalf, kF16 = kHalf;
constexpr ScalarType kBFloat16 = ScalarType::BFloat16;
constexpr ScalarType kFloat = ScalarType::Float, kFloat32 = kFloat, kF32 = kFloat;
constexpr ScalarType kDouble = ScalarType::Double, kFloat64 = kDouble, kF64 = kDouble;

namespace impl {

template <ScalarType Type>
using ScalarTypeToCPPTypeT = std::tuple_element_t<static_cast<std::size_t>(Type), ElementTypes>;

}  // namespace impl

/// Calls visit() with a value of the type.
template <std::size_t N = 0, class Visit>
auto with_type(ScalarType type, const Visit& visit) {
  if constexpr (N + 1 < kScalarTypeNames.size()) {
    if (static_cast<std::size_t>(type) != N) return with_type<N + 1>(type, visit);
  }
  return visit(std::tuple_element_t<N, ElementTypes>{});
}

inline std::int64_t elementSize(ScalarType type) {
  return with_type(type, [](auto x) { return std::int64_t{sizeof x}; });
}

constexpr bool isFloatingType(ScalarType type) {
  return type >= kFloat8_e4m3fn;
}

inline const char* toString(ScalarType type) {
  return kScalarTypeNames.at(static_cast<std::size_t>(type));
}

inline std::ostream& operator<<(std::ostream& out, ScalarType type) {
  return out << toString(type);
}

enum class MemoryFormat : std::uint8_t { Contiguous };
enum class Layout : std::uint8_t { Strided };
constexpr Layout kStrided = Layout::Strided;

using DeviceIndex = std::int8_t;

enum class DeviceType : std::uint8_t { CPU, CUDA };

constexpr DeviceType kCPU = DeviceType::CPU;
constexpr DeviceType kCUDA = DeviceType::CUDA;

class Device {
 public:
  Device(DeviceType type, int /*index*/ = 0) : type_(type) {}

  [[nodiscard]] DeviceType type() const { return type_; }
  [[nodiscard]] int index() const { return is_cuda() ? 0 : -1; }
  [[nodiscard]] bool is_cuda() const { return type_ == kCUDA; }
  [[nodiscard]] bool is_cpu() const { return type_ == kCPU; }
  bool operator==(const Device& other) const { return type_ == other.type_; }
  bool operator!=(const Device& other) const { return type_ != other.type_; }

 private:
  DeviceType type_;
};

inline std::ostream& operator<<(std::ostream& out, Device device) {
  return out << (device.is_cuda() ? "cuda:0" : "cpu");
}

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
  [[nodiscard]] TensorOptions layout(Layout /*layout*/) const { return *this; }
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

inline std::ostream& operator<<(std::ostream& out, const TensorOptions& options) {
  return out << "TensorOptions(dtype=" << options.dtype() << ", device=" << options.device() << ')';
}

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
  [[nodiscard]] bool equals(const IntArrayRef& other) const { return *this == other; }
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
#define AT_ASSERT TORCH_CHECK
#define TORCH_CHECK_VALUE TORCH_CHECK
#define TORCH_CHECK_EQ(a, b) TORCH_CHECK((a) == (b))
#define TORCH_CHECK_NE(a, b) TORCH_CHECK((a) != (b))
#define TORCH_CHECK_LE(a, b) TORCH_CHECK((a) <= (b))
#define TORCH_CHECK_LT(a, b) TORCH_CHECK((a) < (b))
#define TORCH_CHECK_GE(a, b) TORCH_CHECK((a) >= (b))
#define TORCH_CHECK_GT(a, b) TORCH_CHECK((a) > (b))
#define TORCH_WARN(...) (std::cerr << ::c10::str(__VA_ARGS__) << '\n')
#define TORCH_WARN_ONCE TORCH_WARN
#define AT_ERROR(...) ::c10::fail("", __VA_ARGS__)
#define C10_CUDA_CHECK ::c10::check
#define AT_CUDA_CHECK ::c10::check
#define C10_CUDA_KERNEL_LAUNCH_CHECK() ::c10::check(cudaGetLastError())
