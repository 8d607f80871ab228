// Feeds arbitrary bytes to what reads users' files. Each either reads them or refuses them;
// anything else, such as a crash or another exception, is a fault.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace attncheck::fuzz {

/// The first byte picks the reader: safetensors, npz, npy, PTX or report.json. Returns whether it
/// took the rest.
bool feed(std::string_view bytes);

/// A valid input for each reader.
std::vector<std::string> seeds();

}  // namespace attncheck::fuzz
