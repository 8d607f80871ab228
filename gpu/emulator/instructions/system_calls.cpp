#include "gpu/emulator/instructions/system_calls.hpp"

#include <fmt/printf.h>

#include <cstring>

#include "gpu/emulator/access.hpp"
#include "gpu/emulator/errors.hpp"
#include "gpu/emulator/global_port.hpp"
#include "gpu/emulator/warp.hpp"

namespace ptxemu {
namespace {

// The default size of a device's buffer for printf. A launch prints no more.
constexpr std::size_t kMostPrintedBytes = std::size_t{1} << 20;

/// One thread's view of a call. The op's sources hold the local addresses of its arguments.
class Call {
 public:
  Call(Warp& warp, const Op& op, int lane) : warp_(warp), op_(op), lane_(lane) {}

  template <class T>
  [[nodiscard]] T read(u64 address) const {
    T value;
    std::memcpy(&value, read_one(warp_, op_, lane_, address, sizeof value), sizeof value);
    return value;
  }

  template <class T = u64>
  [[nodiscard]] T argument(std::size_t n) const {
    return read<T>(kLocalWindow + warp_[op_.src[n]][lane_]);
  }

  [[nodiscard]] std::string string_at(u64 address) const {
    if (address == 0) return "(null)";
    std::string text;
    for (char c = 0; (c = read<char>(address + text.size())) != 0;) text += c;
    return text;
  }

 private:
  Warp& warp_;
  const Op& op_;
  int lane_;
};

/// Fills a format in from a buffer in which each value is aligned to its size.
class Printer {
 public:
  Printer(const Call& call, u64 values) : call_(call), next_(values) {}

  std::string print(std::string_view format) {
    std::string text;
    while (!format.empty()) {
      const std::size_t start = format.find('%');
      const std::size_t end = format.find_first_not_of("-+ #*.0123456789hlzjt", start + 1);
      if (start == std::string_view::npos || end == std::string_view::npos) break;
      text += format.substr(0, start);
      text += convert(std::string(format.substr(start, end + 1 - start)));
      format.remove_prefix(end + 1);
    }
    return text += format;
  }

  int count = 0;  // of the values that were taken

 private:
  template <class T>
  T take() {
    ++count;
    next_ = (next_ + sizeof(T) - 1) / sizeof(T) * sizeof(T);
    return call_.read<T>(std::exchange(next_, next_ + sizeof(T)));
  }

  /// One that is not understood is printed as it stands, as on a GPU.
  std::string convert(std::string specifier) try {
    for (std::size_t star = 0; (star = specifier.find('*')) != std::string::npos;) {
      specifier.replace(star, 1, std::to_string(std::clamp(take<s32>(), -4096, 4096)));
    }
    const auto is_among = [&](std::string_view letters) {
      return letters.find(specifier.back()) != std::string_view::npos;
    };
    const bool wide = specifier.find_first_of("lzjt") != std::string::npos;
    if (is_among("di")) return fmt::sprintf(specifier, wide ? take<s64>() : take<s32>());
    if (is_among("ouxX")) return fmt::sprintf(specifier, wide ? take<u64>() : take<u32>());
    if (is_among("aAeEfFgG")) return fmt::sprintf(specifier, take<double>());
    if (is_among("c")) return fmt::sprintf(specifier, take<s32>());
    if (is_among("s")) return fmt::sprintf(specifier, call_.string_at(take<u64>()));
    if (is_among("p")) return fmt::sprintf(specifier, std::bit_cast<const void*>(take<u64>()));
    return is_among("%") ? "%" : specifier;
  } catch (const fmt::format_error&) {
    return specifier;
  }

  const Call& call_;
  u64 next_;
};

/// Arguments: the format and the values. It returns how many values it took.
void print(Warp& warp, const Op& op, Mask active) {
  std::size_t& printed = warp.block->port.take_turn().printed_bytes;
  std::array<s32, kLanes> counts{};
  for_each_lane(active, [&](int lane) {
    const Call call(warp, op, lane);
    Printer printer(call, call.argument(1));
    const std::string text = printer.print(call.string_at(call.argument(0)));
    counts.at(lane) = printer.count;
    if (printed > kMostPrintedBytes) return;
    printed += text.size();
    fmt::print("{}{}", text, printed > kMostPrintedBytes ? "\n[the launch prints no more]\n" : "");
  });
  std::ignore = std::fflush(stdout);
  if (op.src.size < 3) return;
  Accesses result(op, Access::write, sizeof(s32), active);
  result.space = Space::local;
  result.data = reinterpret_cast<std::byte*>(counts.data());
  result.address.fill(warp[op.src[2]][0]);
  perform(warp, result);
}

/// Arguments: the condition's text, and then where it stands, which the fault's site says too.
void fail_assertion(Warp& warp, const Op& op, Mask active) {
  const int lane = std::countr_zero(active);
  const Call call(warp, op, lane);
  throw Fault("a device-side assertion failed{}",
              op.src.size == 0 ? "" : ": " + call.string_at(call.argument(0)))
      .in_lane(lane);
}

void add_addresses(Decoding& d, Op& op, std::size_t list) {
  if (list >= d.operand_count()) return;
  for (const Term& term : d.operand(list).terms) {
    const Symbol symbol = d.builder().symbols.find(term.name);
    Decoding::require(symbol.space == Space::local && op.src.size < op.src.slots.size());
    op.src.push(d.constant(symbol.address, Type::u32)[0]);
  }
}

}  // namespace

bool decode_system_call(Decoding& d, std::size_t at) {
  const std::string_view name = d.term(at).name;
  if (name != "vprintf" && name != "__assertfail") return false;
  Op op;
  op.run = name == "vprintf" ? print : fail_assertion;
  add_addresses(d, op, at + 1);
  Decoding::require(op.run != print || op.src.size == 2);
  if (at == 1) add_addresses(d, op, 0);
  d.emit(op);
  return true;
}

}  // namespace ptxemu
