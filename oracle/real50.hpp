// The exact tier's number type. Slow to compile: include it only where it is computed with.
#pragma once

#include <boost/multiprecision/cpp_bin_float.hpp>

namespace attncheck {

using Real50 = boost::multiprecision::cpp_bin_float_50;

}  // namespace attncheck
