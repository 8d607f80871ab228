// Tensors that were plainly saved to be judged, but under a name that leaves them out.
#pragma once

#include "cases/files/tensor_file.hpp"

namespace attncheck {

/// A sentence for each ignored tensor that has the name and size of an output that the file lacks,
/// or that is a second, different copy of one that it has. `headers` are those of the whole file.
std::vector<std::string> find_unjudged(const std::filesystem::path& path, const Arrays& headers,
                                       const SavedTensors& tensors);

}  // namespace attncheck
