#pragma once

#include <fmt/format.h>

#include "oracle/call_tensors.hpp"

namespace attncheck {

/// How tensors lie in a file. With three axes they have no batch, and with two no heads either.
struct FileLayout {
  Layout layout = Layout::bshd;
  std::size_t rank = 4;

  /// The lengths of the axes that an operand of this shape has in the file.
  [[nodiscard]] std::vector<Index> axes(Operand operand, const Shape& s) const {
    switch (info_of(operand).axes) {
      case Axes::per_query: return last(rank - 1, {s.batch, s.heads, s.rows});
      case Axes::per_score: return {s.batch, s.heads, s.rows, s.columns};
      case Axes::per_head:
      case Axes::per_kv_head:
      case Axes::per_page: return {s.batch, s.heads};
      case Axes::per_sequence:
      case Axes::offsets: return {s.batch};
      case Axes::per_sink: return {s.heads};
      default: break;
    }
    if (rank == 2 || layout == Layout::bhsd) {
      return last(rank, {s.batch, s.heads, s.rows, s.columns});
    }
    return last(rank, {s.batch, s.rows, s.heads, s.columns});
  }

  /// The inverse of axes(), for an operand that has channels.
  [[nodiscard]] Shape shape(std::vector<Index> axes) const {
    if (rank == 2) return {1, 1, axes[0], axes[1]};
    if (rank == 3) axes.insert(axes.begin(), 1);
    if (layout == Layout::bshd) std::swap(axes[1], axes[2]);
    return {axes[0], axes[1], axes[2], axes[3]};
  }

  [[nodiscard]] Strides strides(Operand operand, const Shape& shape) const {
    return packed_strides(shape, has_channels(operand) ? layout : Layout::bhsd);
  }

  [[nodiscard]] std::string name() const {
    if (rank == 2) return "(S, D)";
    return fmt::format("({}{}, D)", rank == 3 ? "" : "B, ",
                       layout == Layout::bshd ? "S, H" : "H, S");
  }

 private:
  static std::vector<Index> last(std::size_t count, const std::vector<Index>& all) {
    return {all.end() - Index(count), all.end()};
  }
};

}  // namespace attncheck
