// Part of the stand-in for PyTorch's C++ headers: the macros that choose scalar_t by a tensor's
// type.
#pragma once

#include "types.h"

#define AT_DISPATCH_CASE(type, ...)                                            \
  case type: {                                                                 \
    using scalar_t [[maybe_unused]] = ::c10::impl::ScalarTypeToCPPTypeT<type>; \
    return __VA_ARGS__();                                                      \
  }
#define AT_DISPATCH_CASE_FLOATING_TYPES(...) \
  AT_DISPATCH_CASE(::c10::kFloat, __VA_ARGS__) AT_DISPATCH_CASE(::c10::kDouble, __VA_ARGS__)
#define AT_DISPATCH_CASE_REDUCED_FLOATING_TYPES(...) \
  AT_DISPATCH_CASE(::c10::kHalf, __VA_ARGS__) AT_DISPATCH_CASE(::c10::kBFloat16, __VA_ARGS__)

#define AT_DISPATCH_SWITCH(type, name, ...)                                   \
  [&] {                                                                       \
    const ::c10::ScalarType dispatched = type;                                \
    switch (dispatched) {                                                     \
      __VA_ARGS__                                                             \
      default: ::c10::fail("", name, " is not implemented for ", dispatched); \
    }                                                                         \
  }()

#define AT_DISPATCH_FLOATING_TYPES(type, name, ...) \
  AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__))
#define AT_DISPATCH_REDUCED_FLOATING_TYPES(type, name, ...) \
  AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_REDUCED_FLOATING_TYPES(__VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND(further, type, name, ...)  \
  AT_DISPATCH_SWITCH(type, name,                                  \
                     AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) \
                         AT_DISPATCH_CASE(further, __VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(...) \
  AT_DISPATCH_FLOATING_TYPES_AND(::c10::kHalf, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND2(first, second, type, name, ...)             \
  AT_DISPATCH_SWITCH(type, name,                                                    \
                     AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) AT_DISPATCH_CASE( \
                         first, __VA_ARGS__) AT_DISPATCH_CASE(second, __VA_ARGS__))
