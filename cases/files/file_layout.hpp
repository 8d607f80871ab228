#pragma once

#include <fmt/core.h>

#include "oracle/problem.hpp"

namespace attncheck {

/// How tensors lie in a file. With three axes they have no batch, and with two no heads either.
struct FileLayout {
  Layout layout = Layout::bshd;
  std::size_t rank = 4;

  [[nodiscard]] std::vector<Index> axes(const Shape& s) const {
    if (rank == 2) return {s.rows, s.columns};
    std::vector<Index> all{s.batch, s.rows, s.heads, s.columns};
    if (layout == Layout::bhsd) std::swap(all[1], all[2]);
    return {all.end() - Index(rank), all.end()};
  }

  [[nodiscard]] std::vector<Index> axes(const Problem& problem, Output output) const {
    const Shape s = shape_of(problem, output);
    if (output != Output::lse) return axes(s);
    const std::vector all{s.batch, s.heads, s.rows};
    return {all.end() - Index(rank - 1), all.end()};
  }

  /// The inverse of axes().
  [[nodiscard]] Shape shape(std::vector<Index> axes) const {
    if (rank == 2) return {1, 1, axes[0], axes[1]};
    if (rank == 3) axes.insert(axes.begin(), 1);
    if (layout == Layout::bshd) std::swap(axes[1], axes[2]);
    return {axes[0], axes[1], axes[2], axes[3]};
  }

  [[nodiscard]] Strides strides(const Shape& shape, bool is_lse) const {
    return packed_strides(shape, is_lse ? Layout::bhsd : layout);
  }

  [[nodiscard]] std::string name() const {
    if (rank == 2) return "(S, D)";
    return fmt::format("({}{}, D)", rank == 3 ? "" : "B, ",
                       layout == Layout::bshd ? "S, H" : "H, S");
  }
};

}  // namespace attncheck
