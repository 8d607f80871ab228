// Part of the stand-in for PyTorch's C++ headers: pybind11, and the registration of operators.
// Nothing is bound, but a module's body runs when attncheck has loaded the library, since launchers
// set their kernels up there.
#pragma once

#include <any>
#include <map>
#include <memory>
#include <string>

#include "types.h"

// NOLINTBEGIN(readability-identifier-naming): PyTorch's names
namespace pybind11 {

/// What a launcher would get from Python, made by the glue: config.attr("tile") = 64. Calling it
/// gives itself, so a method is set as an attribute is.
class object {
 public:
  object() = default;

  template <class T, class = std::enable_if_t<!std::is_base_of_v<object, T>>>
  object& operator=(const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      state_->value = static_cast<long double>(value);
    } else if constexpr (std::is_array_v<T>) {
      state_->value = std::string(&value[0]);
    } else {
      state_->value = value;
    }
    return *this;
  }

  [[nodiscard]] object& attr(const std::string& name) const {
    std::shared_ptr<object>& attribute = state_->attributes[name];
    if (!attribute) attribute = std::make_shared<object>();
    attribute->state_->name = name;
    return *attribute;
  }
  object& operator[](const std::string& key) const { return attr(key); }

  template <class... Arguments>
  object operator()(const Arguments&... /*arguments*/) const {
    return *this;
  }

  [[nodiscard]] bool is_none() const {
    return !state_->value.has_value() && state_->attributes.empty();
  }

  template <class T>
  [[nodiscard]] T cast() const {
    const auto* value =
        std::any_cast<std::conditional_t<std::is_arithmetic_v<T>, long double, T>>(&state_->value);
    TORCH_CHECK(value != nullptr, "the glue gave the Python object '", state_->name,
                "' no value of the type that it is cast to");
    return static_cast<T>(*value);
  }

 private:
  struct State {
    std::string name;
    std::any value;
    std::map<std::string, std::shared_ptr<object>> attributes;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

using handle = object;
using none = object;
using dict = object;

template <class T>
T cast(const object& from) {
  return from.cast<T>();
}

template <class T, class = std::enable_if_t<!std::is_base_of_v<object, T>>>
object cast(const T& value) {
  return object() = value;
}

/// Takes any definition, and keeps none.
struct ignoring : object {
  template <class... Arguments>
  explicit ignoring(const Arguments&... /*arguments*/) {}
  using object::operator=;

#define ATTNCHECK_IGNORE(name)                        \
  template <class... Arguments>                       \
  ignoring& name(const Arguments&... /*arguments*/) { \
    return *this;                                     \
  }
  ATTNCHECK_IGNORE(def)
  ATTNCHECK_IGNORE(def_readonly)
  ATTNCHECK_IGNORE(def_readwrite)
  ATTNCHECK_IGNORE(def_static)
  ATTNCHECK_IGNORE(def_submodule)
  ATTNCHECK_IGNORE(doc)
  ATTNCHECK_IGNORE(export_values)
  ATTNCHECK_IGNORE(impl)
  ATTNCHECK_IGNORE(noconvert)
  ATTNCHECK_IGNORE(value)
#undef ATTNCHECK_IGNORE
};

using module_ = ignoring;
using module = ignoring;
using arg = ignoring;
using kw_only = ignoring;
using gil_scoped_release = ignoring;
template <class...>
using class_ = ignoring;
template <class...>
using enum_ = ignoring;
template <class...>
using init = ignoring;
template <class...>
using call_guard = ignoring;

template <class... Parameters, class Result>
auto overload_cast(Result (*function)(Parameters...)) {
  return function;
}

namespace literals {

inline arg operator""_a(const char* /*name*/, std::size_t /*size*/) {
  return arg();
}

}  // namespace literals

/// Made before the kernels have been registered, so it only lists the body.
struct __attribute__((visibility("hidden"))) module_body {
  using function = void (*)(module_&);

  explicit module_body(function body) noexcept { all().push_back(body); }

  static std::vector<function>& all() {
    static std::vector<function> bodies;
    return bodies;
  }
};

}  // namespace pybind11

namespace py = pybind11;

/// attncheck calls this once, as Python would import the extension.
extern "C" __attribute__((used, visibility("default"))) inline void attncheck_import_modules() {
  pybind11::module_ module;
  for (const auto body : pybind11::module_body::all()) body(module);
}
// NOLINTEND(readability-identifier-naming)

#define ATTNCHECK_MODULE_NUMBERED(n, m)                                                 \
  static void attncheck_module_##n(::pybind11::module_&);                               \
  static const ::pybind11::module_body attncheck_module_body_##n(attncheck_module_##n); \
  static void attncheck_module_##n([[maybe_unused]] ::pybind11::module_&(m))
#define ATTNCHECK_MODULE(n, m) ATTNCHECK_MODULE_NUMBERED(n, m)

#define PYBIND11_MODULE(name, m) ATTNCHECK_MODULE(__COUNTER__, m)
#define TORCH_LIBRARY(name, m) ATTNCHECK_MODULE(__COUNTER__, m)
#define TORCH_LIBRARY_FRAGMENT(name, m) ATTNCHECK_MODULE(__COUNTER__, m)
#define TORCH_LIBRARY_IMPL(name, key, m) ATTNCHECK_MODULE(__COUNTER__, m)
#define TORCH_FN(function) (&(function))
