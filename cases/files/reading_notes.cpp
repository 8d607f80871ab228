#include "cases/files/reading_notes.hpp"

#include <fmt/ranges.h>

#include "cases/files/key_places.hpp"
#include "cases/files/stored_type.hpp"
#include "oracle/merge.hpp"
#include "support/wording.hpp"

namespace attncheck {
namespace {

using Clauses = std::vector<std::string>;

std::string sizes_text(const Problem& p) {
  return fmt::format(
      "B={}{}, H={}{}, Sq={}, Sk={}, D={}{}", p.sequences(), p.packed() ? " packed" : "", p.heads,
      p.kv_heads == p.heads ? "" : fmt::format(", Hkv={}", p.kv_heads), p.queries, p.keys,
      p.head_size, p.value_size == p.head_size ? "" : fmt::format(", Dv={}", p.value_size));
}

std::string type_text(const OperandArrays& saved, const Problem& p) {
  if (!p.quantised()) return types_text(p);
  std::vector<std::string_view> scaled;
  for (const auto& [operand, descale] : kDescales) {
    if (saved.has(descale)) scaled.push_back(symbol_of(operand));
  }
  return fmt::format("{}, with {}{}", types_text(p),
                     scaled.empty() ? "no descales" : "descales for ", fmt::join(scaled, ", "));
}

void add_masks(const OperandArrays& saved, const Problem& p, Clauses& clauses) {
  const std::size_t before = clauses.size();
  if (p.causal != Causal::none) {
    clauses.push_back(fmt::format("causal mask, {}", name_of(p.causal)));
  }
  if (p.window.limited()) {
    clauses.push_back(fmt::format("window ({}, {})", p.window.left, p.window.right));
  }
  if (p.chunk > 0) clauses.push_back(fmt::format("chunks of {}", p.chunk));
  if (const Array* mask = saved.find(Operand::mask)) {
    clauses.push_back(fmt::format("mask of {}, true for a visible key", mask->shape_text()));
  }
  if (const Array* bias = saved.find(Operand::bias)) {
    clauses.push_back(fmt::format("bias of {}, added to the scores", bias->shape_text()));
  }
  if (clauses.size() == before) clauses.emplace_back("no mask");
}

void add_lengths(std::string_view of, const std::vector<Index>& used, Clauses& clauses) {
  if (used.empty()) return;
  const auto [least, most] = std::ranges::minmax(used);
  clauses.push_back(
      fmt::format("{}{} {} in use", least, least == most ? "" : fmt::format(" to {}", most), of));
}

void add_cache(const OperandArrays& saved, const Problem& p, Clauses& clauses) {
  add_lengths("queries", p.seqused_q, clauses);
  add_lengths("keys", p.seqused_k, clauses);
  if (p.cache.page > 0) clauses.push_back(fmt::format("pages of {}", p.cache.page));
  if (saved.has(Operand::cache_batch_idx)) clauses.emplace_back("cache slots");
  if (saved.has(Operand::cache_leftpad)) clauses.emplace_back("left padding");
  if (saved.has(Operand::k_new)) clauses.emplace_back("new rows appended");
}

Clauses describe_attention(const OperandArrays& saved, const Problem& p) {
  Clauses clauses{sizes_text(p), type_text(saved, p)};
  add_masks(saved, p, clauses);
  if (p.sinks) clauses.emplace_back("sinks");
  if (p.dropout > 0) clauses.push_back(fmt::format("dropout of {:g}", p.dropout));
  add_cache(saved, p, clauses);
  return clauses;
}

Clauses describe_merge(const Problem& merge) {
  const Problem p = as_called(merge);
  return {fmt::format("a merge of {} parts; B={}, H={}, Sq={}, Dv={}", p.keys, p.batch, p.heads,
                      p.queries, p.value_size),
          types_text(p)};
}

void note_likely_mistakes(const OperandArrays& saved, ProblemFile& file) {
  const Problem& p = file.problem;
  // One head of PyTorch's reads as one key, for which O is V. The axes of LSE tell the two apart.
  const Array* lse = saved.find(Operand::lse);
  const bool is_settled =
      is_gathered(saved) ||
      (lse != nullptr && lse->shape == std::vector{p.batch, p.heads, p.queries});
  if (saved.is_layout_assumed && p.keys == 1 && p.kv_heads > 1 && !is_settled) {
    file.doubts.push_back(
        fmt::format("each query has only one key, so O is just V. If that is meant, pass {}; {}",
                    spell("layout", "bshd"), layout_advice()));
  }
  const Array* bias = saved.find(Operand::bias);
  if (bias != nullptr && holds_only_0_and_1(*bias) &&
      std::ranges::count(file.inputs[Operand::bias].values(), 1.0) > 0) {
    file.notes.emplace_back(
        "the bias holds only 0 and 1, so it hides no key; a mask must be boolean");
  }
}

/// The verdict is on O and LSE, and must not seem to cover more.
void note_limits(const OperandArrays& saved, Purpose purpose, ProblemFile& file) {
  if (purpose == Purpose::run && is_gathered(saved)) {
    file.notes.emplace_back(
        "the kernel gets the file's keys in a cache that is laid out afresh, with other pages, "
        "slots and padding");
  }
  if (purpose != Purpose::check) return;
  if (saved.has(Operand::k_new)) {
    file.notes.emplace_back("whether the new rows were written to the cache was not judged");
  }
  const Array* o = saved.find(Operand::o);
  if (is_fp8(file.problem.dtype) && o != nullptr && o->dtype != DType::bf16) {
    file.notes.push_back(
        fmt::format("O is {}, but with FP8 inputs it is judged as bf16", name_of(o->dtype)));
  }
}

}  // namespace

void describe_reading(const OperandArrays& saved, Purpose purpose, ProblemFile& file) {
  const Problem& p = file.problem;
  file.reading =
      fmt::format("read as {}: {}", saved.layout.name(),
                  fmt::join(p.is_merge() ? describe_merge(p) : describe_attention(saved, p), "; "));
  if (!p.is_merge()) {
    note_likely_mistakes(saved, file);
    note_limits(saved, purpose, file);
  }
  if (!saved.ignored.empty()) {
    file.notes.push_back(fmt::format("ignored tensors: {}", fmt::join(saved.ignored, ", ")));
  }
}

}  // namespace attncheck
