#include "cases/files/tensor_file.hpp"

#include <set>

#include "cases/files/lookalikes.hpp"
#include "cases/files/names.hpp"
#include "oracle/work_limit.hpp"

namespace attncheck {
namespace {

using Names = std::set<std::string>;

/// The operand that a tensor is read as. An alias gives way to the operand's own name.
std::optional<Operand> read_as(const std::string& name, const Names& all) {
  const std::optional<Operand> operand = operand_called(name);
  if (!operand || name == name_of(*operand)) return operand;
  return all.contains(std::string(name_of(*operand))) ? std::nullopt : operand;
}

/// Of the values, only the offsets, lengths and table are needed, and they are few.
void refuse_too_much_work(const std::filesystem::path& path, const FileOptions& options,
                          const Arrays& headers, const Names& names) {
  try {
    Arrays sizes = read_arrays(path, [&](const std::string& name) {
      const std::optional<Operand> operand = read_as(name, names);
      return operand && info_of(*operand).dtype == DType::int32;
    });
    for (const auto& [name, header] : headers) {
      const std::optional<Operand> operand = read_as(name, names);
      if (operand && has_channels(*operand) && !is_output(*operand)) {
        sizes[name] = {DType::fp32, header.shape, {}};
      }
    }
    validate_sizes(std::move(sizes), options);
  } catch (const TooMuchWork&) {
    throw;
  } catch (const InputError&) {
    return;  // the reader of the whole file knows more, and will say what is wrong
  }
}

}  // namespace

SavedTensors load_tensor_file(const std::filesystem::path& path, const FileOptions& options) {
  const bool reads_outputs = options.purpose == Purpose::check;
  Names names;
  const auto list = [&](const std::string& name) {
    names.insert(name);
    return true;
  };
  const Arrays headers = read_arrays(path, list, Part::header);
  refuse_too_much_work(path, options, headers, names);

  // A tensor that is ignored may hold anything, even a type that cannot be read.
  SavedTensors tensors;
  tensors.arrays = read_arrays(path, [&](const std::string& name) {
    const std::optional<Operand> operand = read_as(name, names);
    if (!operand) tensors.ignored.push_back(name);
    return operand && (reads_outputs || !is_output(*operand));
  });
  if (reads_outputs) tensors.unjudged = find_unjudged(path, headers, tensors);
  return tensors;
}

ProblemFile read_problem_file(const std::filesystem::path& path, const FileOptions& options) {
  SavedTensors tensors = load_tensor_file(path, options);
  return read_problem(std::move(tensors.arrays), options, std::move(tensors.ignored));
}

}  // namespace attncheck
