"""verify() on JAX functions."""

import jax
import jax.numpy as jnp
import pytest
import subjects
from jax.experimental.pallas.ops.gpu import attention as pallas

import attncheck

# JAX compiles for every shape, so a whole suite would take minutes.
CASES = [
    f"x/{dtype}/d16/q33-k65-h2{mask}/normal" for dtype in ("bf16", "fp16") for mask in ("", "-br")
]


@jax.jit(static_argnames="causal")
def attention(q, k, v, causal=False):
    wide = [x.astype(jnp.float32) for x in (q, k, v)]
    scores = jnp.einsum("bihd,bjhd->bhij", *wide[:2]) * q.shape[-1] ** -0.5
    if causal:
        scores = jnp.where(
            jnp.tri(q.shape[1], k.shape[1], k.shape[1] - q.shape[1]), scores, -jnp.inf
        )
    o = jnp.einsum("bhij,bjhd->bihd", jax.nn.softmax(scores), wide[2])
    return o.astype(q.dtype), jax.nn.logsumexp(scores, -1)


def judged(report):
    return {tensor["name"] for case in report.cases for tensor in case.data["tensors"]}


def test_a_correct_function_passes_with_its_gradients():
    report = attncheck.verify(attention, cases=CASES)
    assert report.passed, report
    assert judged(report) == {"o", "lse", "dq", "dk", "dv"}


def test_a_wrong_gradient_fails_alone():
    def halved(q, k, v):
        return attention(q, (k + jax.lax.stop_gradient(k)) / 2, v)

    (case,) = attncheck.verify(halved, cases=CASES[0]).failures
    assert {finding["tensor"] for finding in case.data["findings"]} == {"dK"}


@pytest.mark.parametrize(("scale", "verdict"), [(0.25, "pass"), (0.27, "fail")])
def test_a_pallas_kernel_is_judged_in_interpret_mode(scale, verdict):
    def mha(q, k, v):
        return pallas.mha(q, k, v, None, sm_scale=scale, interpret=True)

    report = attncheck.verify(mha, cases="x/bf16/d16/q128-k128/normal")
    assert report.verdict == verdict, report
    assert judged(report) == {"o", "dq", "dk", "dv"}


def test_a_pytorch_function_still_gets_its_own_tensors():
    assert attncheck.verify(subjects.full, cases=CASES).passed
