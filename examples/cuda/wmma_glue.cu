// The glue for a launcher that takes torch::Tensor: that of wmma.cu.

#include "attncheck_torch.h"

torch::Tensor attention(const torch::Tensor& q, const torch::Tensor& k, const torch::Tensor& v,
                        double scale, bool causal);

const attncheck_declaration* attncheck_declare() {
  static attncheck_declaration d{sizeof d, "wmma", ATTNCHECK_FP16, {64}, ATTNCHECK_BHSD};
  d.masks = ATTNCHECK_NO_MASK | ATTNCHECK_CAUSAL_TOP_LEFT;
  d.features = ATTNCHECK_ANY_SCALE;
  d.query_multiple = 16;
  return &d;
}

int attncheck_forward(const attncheck_call* call) {
  const attncheck::TorchTensors t(call, ATTNCHECK_BHSD);
  t.o.copy_(attention(t.q, t.k, t.v, call->scale, call->mask != ATTNCHECK_NO_MASK));
  return 0;
}
