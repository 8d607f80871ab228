#pragma once

#include <string>
#include <string_view>

namespace ptxemu {

/// A kernel's name as it stands in the source, without its parameters.
std::string readable_name(std::string_view mangled);

}  // namespace ptxemu
