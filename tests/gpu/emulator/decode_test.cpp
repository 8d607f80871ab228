#include <cstdlib>
#include <fstream>
#include <map>

#include "tests/gpu/emulator/harness.hpp"

namespace ptxemu::test {
namespace {

TEST_CASE("what is not modelled stops the launch when it is reached, and is all listed by name") {
  const std::string message = error_of<Unmodelled>(
      "tcgen05.wait::ld.sync.aligned; alloca.u32 %r0, 8; mov.u32 %r0, %smid; add.f32.sideways %f0, "
      "%f0, %f0;");
  for (const char* name :
       {"tcgen05.wait::ld.sync.aligned", "alloca.u32", "%smid", "add.f32.sideways"}) {
    CHECK(mentions(message, name));
  }
  CHECK(word("mov.u32 %r0, 4; bra END; tcgen05.wait::ld.sync.aligned; END:") == 4);
  CHECK(mentions(error_of<Unmodelled>("call f, ();", 1, ".func f() { call f, (); }"), "recursion"));
}

TEST_CASE("a kernel of nothing but a load that is not modelled is decoded") {
  GlobalMemory memory;
  Module module(
      ".version 9.0\n.target sm_80\n.address_size 64\n.entry k() { ld.global.b7 x, [y]; }", memory);
  CHECK(mentions(module.kernel("k", Fusion::fused).unmodelled.at(0), "ld.global.b7"));
}

TEST_CASE("text that is not PTX is refused with its line") {
  CHECK(mentions(error_of<Unmodelled>("add.u32 %r0, [1, 2;"), "PTX line 16"));
  CHECK(mentions(error_of<Unmodelled>("", 1, "nonsense"), "PTX line 4"));
  CHECK(mentions(error_of<Unmodelled>("{ {"), "expected more text"));
}

TEST_CASE("an inner scope hides names, and comments and line information are skipped") {
  CHECK(word(R"(
    mov.u32 %r0, 1; // } ;
    .loc 1 20 3, function_name $L__info, inlined_at 1 7 2
    { .reg.b32 %r0, t; mov.u32 %r0, 50; /* } */ bra L; L: mov.u32 %r1, %r0; }
    { bra L; mov.u32 %r1, 0; L: .pragma "nounroll"; }
    add.u32 %r0, %r0, %r1;)") == 51);
}

TEST_CASE("values that live inside one block share slots") {
  std::string chain = ".reg .b32 %t<1001>; mov.u32 %t0, 0;";
  for (int i = 0; i < 1000; ++i) chain += fmt::format("add.u32 %t{}, %t{}, 1;", i + 1, i);
  Kernel kernel(chain + "st.u32 [%data], %t1000;");
  CHECK(kernel.run({0}).front() == 1000);
  CHECK(kernel.program().slots < 30);
}

/// What the first of these parts that is in the form stands for.
template <class T>
T choose(std::string_view form, std::initializer_list<std::pair<const char*, T>> choices,
         T otherwise) {
  for (const auto& [part, value] : choices) {
    if (mentions(form, part)) return value;
  }
  return otherwise;
}

std::string list(std::string_view name, int count) {
  std::string text(name);
  for (int i = 1; i < count; ++i) text += fmt::format(", {}", name);
  return text;
}

/// Registers of the right number and width for an instruction, whatever their values.
std::string operands_for(const std::string& form) {
  const std::string opcode = form.substr(0, form.find('.'));
  const char* value = choose(form, {{"b128", "%q0"}, {"64", "%d0"}, {"wide", "%d0"}}, "%r0");
  const int length = choose(form, {{".v4", 4}, {".x4", 4}, {".v2", 2}, {".x2", 2}}, 1);

  if (form.starts_with("wgmma.mma")) {
    const int columns = std::stoi(form.substr(form.find("m64n") + 4));
    const char* transposes = choose(form, {{"k16", ", 0, 0"}}, "");
    return fmt::format("{{{}}}, %d0, %d0, 1, 1, 1{}", list("%r0", columns / 2), transposes);
  }
  if (opcode == "wgmma" || opcode == "fence") return choose(form, {{"wait_group", "0"}}, "");
  if (opcode.starts_with("ld")) return fmt::format("{{{}}}, [%d1]", list(value, length));
  if (opcode == "st") return fmt::format("[%d1], {{{}}}", list(value, length));
  if (opcode == "mma") {
    return fmt::format("{{{0}}}, {{%r0, %r0, %r0, %r0}}, {{%r0, %r0}}, {{{0}}}",
                       list("%r0", choose(form, {{"col.f32", 4}}, 2)));
  }
  if (opcode == "cp") {
    return choose(form, {{"shared", "[%r0], [%d0], 16, %r1"}, {"wait_group", "0"}}, "");
  }
  if (opcode == "cvt") return list(value, choose(form, {{"x2", 3}}, 2));

  static const std::map<std::string, std::string> kFixed{
      {"atom", "%r0, [%d0], %r0"}, {"bar", "0"}, {"barrier", "0"}, {"bra", "END"},
      {"call", "f, ()"},           {"ret", ""}};
  if (kFixed.contains(opcode)) return kFixed.at(opcode);
  const auto among = [&](std::string_view names) {
    return mentions(names, fmt::format(" {} ", opcode));
  };
  if (among(" abs cvta ex2 lg2 mov neg not rcp rsqrt sqrt tanh ")) return list(value, 2);
  if (among(" bfe fma mad prmt selp ")) return list(value, 4);
  return list(value, opcode == "shfl" ? 5 : 3);
}

const char* forms_file() {
  return std::getenv("ATTNCHECK_PTX_FORMS");
}

TEST_CASE("every instruction form in $ATTNCHECK_PTX_FORMS decodes" *
          doctest::skip(forms_file() == nullptr)) {
  std::ifstream file(forms_file());
  int count = 0;
  for (std::string form; std::getline(file, form);) {
    if (form.empty() || form[0] == '#') continue;
    CAPTURE(form);
    Kernel kernel(fmt::format("{} {}; END:", form, operands_for(form)), ".func f() { ret; }");
    CHECK(kernel.program().unmodelled.empty());
    ++count;
  }
  CHECK(count > 200);
}

}  // namespace
}  // namespace ptxemu::test
