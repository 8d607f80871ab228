#include "tests/oracle/rounded_kernel.hpp"

#include <cmath>
#include <span>

namespace attncheck::test {
namespace {

float chop(double x) {
  const auto nearest = static_cast<float>(x);
  return std::abs(nearest) > std::abs(x) ? std::nextafter(nearest, 0.0F) : nearest;
}

float dot(std::span<const double> a, std::span<const double> b) {
  float sum = 0;
  for (std::size_t d = 0; d < a.size(); ++d) sum = chop(sum + a[d] * b[d]);
  return sum;
}

void accumulate(std::span<double> sum, double weight, std::span<const double> row) {
  for (std::size_t d = 0; d < sum.size(); ++d) sum[d] = chop(sum[d] + weight * row[d]);
}

class Model {
 public:
  Model(const Problem& problem, const Inputs& inputs, Flaw flaw)
      : p_(problem),
        in_(inputs),
        flaw_(flaw),
        scale_(static_cast<float>(problem.scale) * (flaw == Flaw::wrong_scale ? 1.05F : 1)),
        cap_(static_cast<float>(problem.softcap)),
        out_(zero_outputs<double>(problem, true)),
        dk_({problem.batch, problem.heads, problem.keys, problem.head_size}),
        dv_({problem.batch, problem.heads, problem.keys, problem.value_size}) {}

  Outputs run() && {
    for_each_row(p_.row_shape(), [&](Index b, Index h, Index i) {
      forward(b, h, i);
      backward(b, h, i);
    });
    const auto sum_group = [&](const Tensor& shares, float factor, Tensor& total) {
      for_each_position(shares.shape(), [&](const Position& at) {
        total[{at.batch, p_.kv_head(at.head), at.row, at.column}] +=
            narrow(float(shares[at]) * factor);
      });
      for (double& x : total.values()) x = narrow(x);
    };
    sum_group(dk_, late_scale(), out_[Operand::dk]);
    sum_group(dv_, 1, out_[Operand::dv]);
    return std::move(out_);
  }

 private:
  struct Score {
    float value;
    float slope;  // what dS is multiplied by before it is rounded
  };

  [[nodiscard]] double narrow(double x) const { return round_to(p_.dtype, x); }
  [[nodiscard]] float late_scale() const { return cap_ > 0 ? cap_ : scale_; }

  [[nodiscard]] Score score(Index b, Index h, Index i, Index j) const {
    Score s{dot(in_[Operand::q].row(b, h, i), in_[Operand::k].row(b, p_.kv_head(h), j)) * scale_,
            1};
    if (flaw_ == Flaw::narrow_scores) s.value = float(narrow(s.value));
    if (cap_ > 0) {
      // Nearly as wrong as tanh.approx may be.
      const float error = p_.dtype == DType::fp32 ? 0 : 0x1.fp-12F * float(1 - j % 2 * 2);
      const float t = std::tanh(s.value / cap_) * (1 + error);
      s = {cap_ * t, (1 - t * t) * scale_ / cap_};
    }
    s.value -= float(p_.alibi_slope({b, h, i})) * float(std::abs(p_.diagonal({b, h, i}) - j));
    s.value += float(in_.bias_at({b, h, i, j}));
    return s;
  }

  void forward(Index b, Index h, Index i) {
    const Range keys = p_.visible_keys({b, h, i});
    const std::span<double> o = out_[Operand::o].row(b, h, i);
    float m = -HUGE_VALF;
    float l = 0;
    for (Index j = keys.end - 1; j >= keys.begin; --j) {
      if (in_.hides({b, h, i, j})) continue;
      const float s = score(b, h, i, j).value;
      const float rescale = std::exp(m - std::max(m, s));
      m = std::max(m, s);
      const float weight = std::exp(s - m);
      l = l * rescale + weight;
      for (double& x : o) {
        x = flaw_ == Flaw::narrow_accumulator ? narrow(x * rescale) : float(x) * rescale;
      }
      accumulate(o, narrow(weight), in_[Operand::v].row(b, p_.kv_head(h), j));
    }
    for (double& x : o) x = l == 0 ? 0 : narrow(float(x) * (1 / l));
    out_[Operand::lse][{b, h, i}] = m + std::log(l);
  }

  void backward(Index b, Index h, Index i) {
    const Range keys = p_.visible_keys({b, h, i});
    const auto d_o = in_[Operand::d_o].row(b, h, i);
    const float delta = dot(d_o, out_[Operand::o].row(b, h, i));
    for (Index j = keys.begin; j < keys.end; ++j) {
      if (in_.hides({b, h, i, j})) continue;
      const Score s = score(b, h, i, j);
      const float weight = std::exp(s.value - float(out_[Operand::lse][{b, h, i}]));
      const double ds =
          narrow(weight * (dot(d_o, in_[Operand::v].row(b, p_.kv_head(h), j)) - delta) * s.slope);
      accumulate(dv_.row(b, h, j), narrow(weight), d_o);
      accumulate(dk_.row(b, h, j), ds, in_[Operand::q].row(b, h, i));
      accumulate(out_[Operand::dq].row(b, h, i), ds, in_[Operand::k].row(b, p_.kv_head(h), j));
    }
    for (double& x : out_[Operand::dq].row(b, h, i)) x = narrow(float(x) * late_scale());
  }

  const Problem& p_;
  const Inputs& in_;
  Flaw flaw_;
  float scale_;
  float cap_;
  Outputs out_;
  Tensor dk_;
  Tensor dv_;
};

}  // namespace

Outputs rounded_kernel(const Problem& problem, const Inputs& inputs, Flaw flaw) {
  return Model(problem, inputs, flaw).run();
}

}  // namespace attncheck::test
