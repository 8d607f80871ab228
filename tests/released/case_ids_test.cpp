// A case id keeps its meaning. Each line of case_digests.txt holds an id, a seed, and the digest
// that the released program's inputs had.

#include <fmt/format.h>

#include <fstream>

#include "tests/support.hpp"

namespace attncheck::test {
namespace {

template <class Values>
std::uint64_t add(std::uint64_t digest, const Values& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return mix(digest, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

std::string digest_of(const Case& c, std::uint64_t seed) {
  const Problem& p = c.problem;
  const Inputs in = make_inputs(c, seed);
  std::uint64_t digest =
      add(0, std::array{p.batch, p.heads, p.kv_heads, p.queries, p.keys, p.head_size, p.window.left,
                        p.window.right, c.problem.splits});
  digest = add(mix(digest, name_of(p.causal)), std::array{p.scale, p.softcap});
  digest = add(add(add(digest, p.alibi_slopes), p.cu_seqlens_q), p.cu_seqlens_k);
  for (const Tensor* tensor :
       {&in[Operand::q], &in[Operand::k], &in[Operand::v], &in[Operand::d_o]}) {
    digest = add(digest, tensor->values());
  }
  return fmt::format("{:016x}", digest);
}

TEST_CASE("released ids give the inputs that they gave") {
  std::ifstream file(ATTNCHECK_TESTS_FOLDER "/released/case_digests.txt");
  std::string id;
  std::uint64_t seed = 0;
  std::string digest;
  int count = 0;
  for (; file >> id >> seed >> digest; ++count) {
    CAPTURE(id);
    const Case c = parse_case(id);
    CHECK(c.id() == id);
    CHECK(digest_of(c, seed) == digest);
  }
  CHECK(count > 300);
}

}  // namespace
}  // namespace attncheck::test
