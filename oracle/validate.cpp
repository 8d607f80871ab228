#include "oracle/options.hpp"
#include "oracle/work_limit.hpp"

namespace attncheck {
namespace {

void validate_sizes(const Problem& p) {
  if (p.batch < 1) throw InputError("the batch is empty");
  if (p.head_size < 1 || p.value_size < 1) throw InputError("the head size must be at least 1");
  if (p.queries < 0 || p.keys < 0) throw InputError("a length is negative");
  if (p.heads < 1 || p.kv_heads < 1) throw InputError("there are no heads");
  if (p.heads % p.kv_heads != 0) {
    throw InputError("the {} heads of q are not a multiple of the {} heads of k and v", p.heads,
                     p.kv_heads);
  }
  const double rows = std::max(double(p.heads) * double(std::max<Index>(p.queries, 1)),
                               double(p.kv_heads) * double(p.keys));
  const double elements = double(p.batch) * rows * double(std::max(p.head_size, p.value_size));
  if (elements > double(kMaxElements)) {
    throw InputError("a tensor would have {:.3g} elements, and the limit is {}", elements,
                     kMaxElements);
  }
}

void validate_offsets(std::string_view name, const std::vector<Index>& offsets, Index rows) {
  if (offsets.size() < 2) throw InputError("{} needs at least two offsets", name);
  if (offsets.front() != 0) throw InputError("{} starts at {}, not 0", name, offsets.front());
  if (const auto fall = std::ranges::is_sorted_until(offsets); fall != offsets.end()) {
    throw InputError("{} falls from {} to {} at entry {}", name, *(fall - 1), *fall,
                     fall - offsets.begin());
  }
  if (offsets.back() > rows) {
    throw InputError("{} ends at {}, past the {} rows of its tensor", name, offsets.back(), rows);
  }
}

void validate_packing(const Problem& p) {
  if (p.cu_seqlens_q.size() != p.cu_seqlens_k.size()) {
    throw InputError("cu_seqlens_q has {} entries, but cu_seqlens_k has {}", p.cu_seqlens_q.size(),
                     p.cu_seqlens_k.size());
  }
  if (!p.packed()) return;
  if (p.batch != 1) throw InputError("a packed batch has no batch axis, but this has {}", p.batch);
  validate_offsets("cu_seqlens_q", p.cu_seqlens_q, p.queries);
  validate_offsets("cu_seqlens_k", p.cu_seqlens_k, p.keys);
}

void validate_used(const Problem& p, std::string_view name, const std::vector<Index>& used,
                   const std::vector<Index>& offsets, Index rows) {
  if (!used.empty() && std::ssize(used) != p.sequences()) {
    throw InputError("{} has {} lengths, for {} sequences", name, used.size(), p.sequences());
  }
  for (std::size_t s = 0; s < used.size(); ++s) {
    const Index room = offsets.empty() ? rows : offsets[s + 1] - offsets[s];
    if (used[s] < 0 || used[s] > room) {
      throw InputError("{} is {} for sequence {}, which has room for 0 to {} rows", name, used[s],
                       s, room);
    }
  }
}

void validate_operands(const Problem& p) {
  if (p.kv_dtype && !may_pair(p.dtype, *p.kv_dtype)) {
    throw InputError(
        "K and V may differ from Q in type only as FP8 beside 16 bits, or as 16 bits beside fp32, "
        "and not as {}",
        types_text(p));
  }
  if (p.packed() && (p.mask || p.bias)) {
    throw InputError("a mask or a bias cannot be used with cu_seqlens");
  }
  for (const Operand operand : {Operand::mask, Operand::bias}) {
    const Shape s = shape_of(p, operand);
    if (double(s.batch * s.heads) * double(s.rows) * double(s.columns) > double(kMaxElements)) {
      throw InputError("the {} would have more than {} elements", name_of(operand), kMaxElements);
    }
  }
}

}  // namespace

void validate(const Problem& problem, Index rows) {
  validate_sizes(problem);
  validate_packing(problem);
  validate_used(problem, "seqused_q", problem.seqused_q, problem.cu_seqlens_q, problem.queries);
  validate_used(problem, "seqused_k", problem.seqused_k, problem.cu_seqlens_k, problem.keys);
  validate_operands(problem);
  for (const Option& option : all_options()) {
    if (option.validate) option.validate(problem);
  }
  const bool some = 0 < rows && rows < problem.queries;
  const double work = problem.work() * (some ? double(rows) / double(problem.queries) : 1);
  if (work > kMaxWork) {
    throw TooMuchWork("B*H*Sq*Sk*D is {:.3g}, and the limit is {:.3g}", work, kMaxWork);
  }
}

}  // namespace attncheck
