#pragma once

#include <fmt/core.h>

#include "oracle/problem.hpp"

namespace attncheck {

/// How tensors lie in the file. Those of a packed batch have no batch axis.
struct FileLayout {
  Layout layout;
  bool packed;

  [[nodiscard]] std::vector<Index> axes(const Shape& s) const {
    std::vector<Index> all{s.batch, s.rows, s.heads, s.columns};
    if (layout == Layout::bhsd) std::swap(all[1], all[2]);
    return {all.begin() + int(packed), all.end()};
  }

  [[nodiscard]] std::vector<Index> axes(const Problem& problem, Output output) const {
    const Shape s = shape_of(problem, output);
    if (output != Output::lse) return axes(s);
    return packed ? std::vector{s.heads, s.rows} : std::vector{s.batch, s.heads, s.rows};
  }

  [[nodiscard]] Strides strides(const Shape& shape, bool is_lse) const {
    return packed_strides(shape, is_lse ? Layout::bhsd : layout);
  }

  [[nodiscard]] std::string name() const {
    return fmt::format("({}{}, D)", packed ? "" : "B, ", layout == Layout::bshd ? "S, H" : "H, S");
  }
};

}  // namespace attncheck
