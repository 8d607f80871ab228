#include "python/native/binding.hpp"
#include "support/process.hpp"
#include "support/wording.hpp"

namespace attncheck::python {

Conventions conventions_in(const nb::dict& options) {
  const auto either = [&](const char* name, const char* usual, const char* other) {
    const auto value = entry<std::string>(options, name);
    if (value != usual && value != other) {
      throw InputError("{} must be '{}' or '{}', not '{}'", name, usual, other, value);
    }
    return value == other;
  };
  const auto empty = entry<double>(options, "empty_lse");
  if (empty != 0 && !std::isinf(empty)) {
    throw InputError("empty_lse must be -inf, inf or 0, not {}", empty);
  }
  return {.lse_base_2 = either("lse_base", "e", "2"),
          .empty_row_lse = empty,
          .alibi_by_key = either("alibi_lse", "distance", "key")};
}

Profile profile_in(const nb::dict& options) {
  return choose("profile", entry<std::string>(options, "profile"), kProfiles);
}

}  // namespace attncheck::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param): the macro's own
  namespace python = attncheck::python;
  const nanobind::exception<attncheck::InputError> error(module, "InputError", PyExc_ValueError);
  // Triton 3.9 holds on to loaded kernels past exit, which nanobind would report as our leak.
  nanobind::set_leak_warnings(false);
  attncheck::set_wording(attncheck::Wording::keywords);
  module.attr("version") = ATTNCHECK_VERSION;
  module.def("become_worker", attncheck::become_worker);
  python::bind_reports(module);
  python::bind_tables(module);
  python::bind_saved(module);
  python::bind_verify(module);
  python::bind_emulator(module);
}
