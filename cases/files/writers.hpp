// Tensor files, written so that read_problem_file() reads them. Both throw InputError.
#pragma once

#include "cases/conventions.hpp"
#include "cases/files/problem_file.hpp"

namespace attncheck {

/// Writes each tensor in float64, under its output's name. Bounds get the suffix _bound.
void write_reference_file(const std::filesystem::path& path, const Problem& problem, Layout layout,
                          const PerOutput<bool>& wanted, const Outputs& values,
                          const Outputs& bounds);

/// Writes a generated case's inputs and a kernel's outputs, in the kernel's type.
void write_case_file(const std::filesystem::path& path, const Problem& problem,
                     const Inputs& inputs, const PerOutput<std::optional<Tensor>>& outputs);

/// The words of a command line that say what such a file cannot.
std::vector<std::string> options_for(const Problem& problem, const Conventions& conventions);

}  // namespace attncheck
