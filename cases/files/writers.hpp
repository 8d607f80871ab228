// Tensor files, written so that read_problem_file() reads them.
#pragma once

#include "cases/conventions.hpp"
#include "cases/files/problem_file.hpp"

namespace attncheck {

/// The outputs of that problem, in float64 and in its layout, under their names with a suffix.
Arrays output_arrays(const ProblemFile& like, const Outputs& outputs, std::string_view suffix);

/// Writes a generated case's inputs and a kernel's outputs, as the kernel was given them and in its
/// types. Throws InputError.
void write_case_file(const std::filesystem::path& path, const Problem& problem,
                     const Inputs& inputs, const Outputs& outputs,
                     const Conventions& conventions = {});

/// The words of a command line that say what such a file cannot.
std::vector<std::string> options_for(const Problem& problem, const Conventions& conventions);

}  // namespace attncheck
