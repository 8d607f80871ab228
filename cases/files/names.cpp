#include "cases/files/names.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace attncheck {
namespace {

// Each line starts with the usual name.
constexpr std::array<std::string_view, 14> kNames{
    " q query queries query_states ",
    " k key keys key_states ",
    " v value values value_states ",
    " do d_o dout d_out doutput grad_o grad_out grad_output o_grad out_grad o.grad out.grad ",
    " o out output attn_out attn_output ",
    " lse softmax_lse logsumexp ",
    " dq d_q grad_q q_grad q.grad dquery grad_query query_grad query.grad ",
    " dk d_k grad_k k_grad k.grad dkey grad_key key_grad key.grad ",
    " dv d_v grad_v v_grad v.grad dvalue grad_value value_grad value.grad ",
    " mask attn_mask ",
    " bias attn_bias ",
    " alibi_slopes ",
    " cu_seqlens_q cu_seq_q ",
    " cu_seqlens_k cu_seq_k cu_seqlens_kv "};

}  // namespace

std::optional<std::string> usual_name(const std::string& name) {
  if (name.find(' ') != std::string::npos) return std::nullopt;
  const std::string word = fmt::format(" {} ", lower_case(name));
  for (const std::string_view line : kNames) {
    if (line.find(word) != std::string_view::npos) {
      return std::string(line.substr(1, line.find(' ', 1) - 1));
    }
  }
  return std::nullopt;
}

Arrays with_usual_names(Arrays arrays, std::vector<std::string>& notes) {
  Arrays named;
  std::map<std::string, std::string> given;  // by the usual name
  std::vector<std::string> renamed;
  for (auto& [name, array] : arrays) {
    std::string usual = usual_name(name).value_or(name);
    // PyTorch's attn_mask is either.
    if (lower_case(name) == "attn_mask" && float_type(array.element)) usual = "bias";
    if (const auto [other, is_new] = given.emplace(usual, name); !is_new) {
      throw InputError("tensors '{}' and '{}' could each be '{}': give one that name",
                       other->second, name, usual);
    }
    if (name != usual) renamed.push_back(fmt::format("{} as {}", name, usual));
    named[usual] = std::move(array);
  }
  if (!renamed.empty()) notes.push_back(fmt::format("read {}", fmt::join(renamed, ", ")));
  return named;
}

}  // namespace attncheck
