#pragma once

#include <string>
#include <string_view>

namespace attncheck {

/// A kernel's name, short enough to read. Template arguments are left out, the most deeply nested
/// first: `fwd<Traits<64, Shape<1, 2>>, true>` becomes `fwd<Traits<...>, true>`, or `fwd<...>`.
std::string short_name(std::string_view name);

}  // namespace attncheck
