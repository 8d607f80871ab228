// What a shared library asks of the loader.
#pragma once

#include <string>
#include <vector>

namespace attncheck::worker {

struct Imports {
  std::vector<std::string> libraries;
  std::vector<std::string> folders;  // in which it looks for them
  std::vector<std::string> symbols;  // that it cannot do without
};

/// Nothing, if the file is no library. The loader will then say so.
Imports imports_of(const std::string& path);

}  // namespace attncheck::worker
