// The tables of options and of operands, as Python sees them.

#include "cases/case.hpp"
#include "python/native/binding.hpp"

namespace attncheck::python {
namespace {

template <class T>
void read_value(const nb::dict& options, std::string_view name, T& value) {
  value = entry<T>(options, name);
}

void read_value(const nb::dict& options, std::string_view name, Causal& mask) {
  mask = choose(name, entry<std::string>(options, name), kCausals);
}

void read_value(const nb::dict& options, std::string_view name, Window& window) {
  std::tie(window.left, window.right) = entry<std::pair<Index, Index>>(options, name);
}

nb::list describe_options() {
  nb::list rows;
  for (const Option& option : all_options()) {
    nb::dict row;
    row["name"] = option.name;
    row["keyword"] = option.keyword;
    row["feature"] = option.feature ? name_of(*option.feature) : "";
    row["describes_files"] = option.describes_files();
    rows.append(row);
  }
  return rows;
}

}  // namespace

OptionValues file_options_in(const nb::dict& options) {
  OptionValues given;
  for (const Option& option : all_options()) {
    if (!option.describes_files() || !options.contains(option.name)) continue;
    OptionValue& value = given[option.name] = option.prototype();
    std::visit([&](auto& to) { read_value(options, option.name, to); }, value);
  }
  return given;
}

void bind_tables(nb::module_& module) {
  module.attr("OPTIONS") = describe_options();
  nb::list features;
  for (const Feature feature : all_features()) features.append(name_of(feature));
  module.attr("FEATURES") = features;
  nb::list inputs;
  nb::list outputs;
  for (const Operand operand : kOperands) {
    (is_output(operand) ? outputs : inputs).append(name_of(operand));
  }
  module.attr("INPUTS") = inputs;
  module.attr("OUTPUTS") = outputs;
}

}  // namespace attncheck::python
