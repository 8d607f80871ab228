#include "gpu/emulator/names.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace ptxemu {

std::string readable_name(std::string_view mangled) {
  std::string name(mangled);
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr)
                             : nullptr,
      &std::free);
  if (!demangled) return name;

  name = demangled.get();
  if (name.starts_with("void ")) name.erase(0, 5);
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  for (auto at = name.find(kAnonymous); at != std::string::npos; at = name.find(kAnonymous)) {
    name.erase(at, kAnonymous.size());
  }
  // The parameter list is the last balanced pair of parentheses.
  int depth = 0;
  for (std::size_t at = name.size(); at-- > 0 && name.back() == ')';) {
    depth += int(name[at] == ')') - int(name[at] == '(');
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

}  // namespace ptxemu
