"""Tensor files with caches, sinks, FP8, dropout and partial results. PyTorch gives the outputs."""

import pytest
import torch
from safetensors.torch import load_file, save_file

from helpers import assert_refused, attncheck
from torch_attention import attend, narrow_inputs

E4M3 = torch.float8_e4m3fn


def ints(*values):
    return torch.tensor(values, dtype=torch.int32)


def o_of(q, k, v, **options):
    """For one sequence of (S, H, D)."""
    inputs = {"q": q[None], "k": k[None], "v": v[None]}
    d_o = torch.zeros(1, *q.shape[:2], v.shape[2])
    return attend(inputs | {"do": d_o}, **options)["o"][0] if len(k) else d_o[0].double()


def paged(lengths=(37, 0, 16), queries=2, page=16, size=8, seed=0):
    """Causal. The first and last sequences share a page, and page 0 holds NaN."""
    torch.manual_seed(seed)
    table = ints([4, 2, 1], [-1, 0, 99], [4, 0, 0])
    q = torch.randn(3, queries, 4, size).half()
    k, v = torch.randn(2, 5, page, 2, size).half()
    k[0] = v[0] = k[3] = v[3] = torch.nan
    rows = [
        [x[table[b, : -(-n // page)].long()].flatten(0, 1)[:n] for x in (k, v)]
        for b, n in enumerate(lengths)
    ]
    o = torch.stack([o_of(q[b], *rows[b], causal="bottom-right") for b in range(3)]).half()
    return {"q": q, "k": k, "v": v, "o": o, "block_table": table, "seqused_k": ints(*lengths)}


CAUSAL = ("--causal", "bottom-right")


def test_a_paged_cache_passes_and_another_table_fails(judge):
    tensors = paged()
    outcome = judge(tensors, *CAUSAL)
    assert outcome.status == 0, outcome.out
    assert "0 to 37 keys in use; pages of 16" in outcome.out
    tensors["block_table"][0] = ints(2, 4, 1)
    assert judge(tensors, *CAUSAL, "--window=20,0").status == 1


def test_flash_attentions_names_and_packed_queries_are_read(judge):
    t = paged()
    renamed = {"q": t["q"].flatten(0, 1), "out": t["o"].flatten(0, 1), "k_cache": t["k"]}
    renamed |= {"v_cache": t["v"], "page_table": t["block_table"].long()}
    renamed |= {"cache_seqlens": t["seqused_k"], "cu_seqlens_q": ints(0, 2, 4, 6)}
    assert judge(renamed, *CAUSAL).status == 0


def test_slots_left_padding_and_appending(judge):
    torch.manual_seed(0)
    q, k_new, v_new = torch.randn(3, 2, 3, 2, 8).half()
    k, v = torch.randn(2, 4, 20, 2, 8).half()
    slots, starts, ends = (3, 1), (5, 0), (12, 0)
    rows = [
        [torch.cat([x[slot, start:end], new[b]]) for x, new in [(k, k_new), (v, v_new)]]
        for b, (slot, start, end) in enumerate(zip(slots, starts, ends, strict=True))
    ]
    o = torch.stack([o_of(q[b], *rows[b], causal="bottom-right") for b in range(2)]).half()
    tensors = {"q": q, "k": k, "v": v, "o": o, "k_new": k_new, "v_new": v_new}
    places = {"cache_batch_idx": ints(*slots), "cache_leftpad": ints(*starts)}
    tensors |= places | {"cache_seqlens": ints(*ends)}
    outcome = judge(tensors, *CAUSAL)
    assert outcome.status == 0, outcome.out
    assert "were written to the cache was not judged" in outcome.out
    for name in places:
        assert judge(tensors | {name: ints(0, 0)}, *CAUSAL).status == 1


def trained(rate=0.25):
    """With a broadcast bias, sinks and dropout, and all their gradients."""
    tensors = narrow_inputs(torch.float16)
    torch.manual_seed(0)
    tensors |= {"bias": torch.randn(4, 1, 13).half(), "sinks": torch.randn(4)}
    tensors["keep"] = torch.rand(2, 4, 9, 13) >= rate
    x = {n: tensors[n].double().requires_grad_() for n in ("q", "k", "v", "bias", "sinks")}
    scores = torch.einsum("bihd,bjhd->bhij", x["q"], x["k"]) * 8**-0.5 + x["bias"]
    scores = torch.cat([scores, x["sinks"][:, None, None].expand(2, 4, 9, 1)], -1)
    p = scores.softmax(-1)[..., :-1] * tensors["keep"] / (1 - rate)
    o = torch.einsum("bhij,bjhd->bihd", p, x["v"])
    o.backward(tensors["do"].double())
    truth = {"o": o.detach(), "lse": scores.detach().logsumexp(-1)}
    return tensors, truth | {f"d{name}": leaf.grad for name, leaf in x.items()}


def test_reference_has_the_gradients_of_a_bias_and_of_sinks(tmp_path):
    inputs, truth = trained()
    save_file(inputs, tmp_path / "in.safetensors")
    words = (tmp_path / "in.safetensors", "--dropout=0.25", "-o", tmp_path / "out.safetensors")
    assert attncheck("reference", *words).status == 0
    got = load_file(tmp_path / "out.safetensors")
    for name, x in truth.items():
        torch.testing.assert_close(got[name], x, rtol=0, atol=1e-12)


@pytest.mark.parametrize("wrong", [None, "dbias", "dsinks", "dv"])
def test_each_gradient_is_judged(judge, wrong):
    inputs, truth = trained()
    outputs = {n: x.float() if n in ("lse", "dsinks") else x.half() for n, x in truth.items()}
    if wrong:
        outputs[wrong] = outputs[wrong] * 1.5
    outcome = judge(inputs | outputs, "--dropout=0.25")
    assert outcome.status == (1 if wrong else 0), outcome.out
    assert len({tensor for _, tensor in outcome.failed_checks()}) == (1 if wrong else 0)


def test_a_keep_mask_of_another_rate_fails(judge):
    inputs, truth = trained(rate=0.5)
    outcome = judge(inputs | {"o": (truth["o"] * 0.5 / 0.75).half()}, "--dropout=0.25")
    assert (outcome.status, outcome.causes()) == (1, {"dropout-rate"})


def one_fp8_key(q_type, o):
    q, k, v = (torch.full((1, 1, 1, 16), x) for x in (0.0, 0.0, 2.0))
    o = torch.full((1, 1, 1, 16), o, dtype=torch.bfloat16)
    return {"q": q.to(q_type), "k": k.to(E4M3), "v": v.to(E4M3), "o": o}


@pytest.mark.parametrize("q_type", [E4M3, torch.bfloat16])
def test_vs_descale_counts(judge, q_type):
    descale = {"v_descale": torch.tensor([[0.5]])}
    assert judge(one_fp8_key(q_type, 1.0) | descale).status == 0
    assert judge(one_fp8_key(q_type, 2.0) | descale).status == 1


def test_fp8_saved_as_bytes_needs_its_type(judge):
    tensors = one_fp8_key(E4M3, 2.0)
    tensors |= {name: tensors[name].view(torch.uint8) for name in "qkv"}
    assert_refused(judge(tensors), "uint8", "--dtype e4m3")
    assert judge(tensors, "--dtype=e4m3").status == 0


def test_a_merge_with_empty_parts(judge):
    torch.manual_seed(0)
    o_parts, lse_parts = torch.randn(5, 2, 3, 4, 8), torch.randn(5, 2, 4, 3) * 3
    lse_parts[1] = lse_parts[:, 0, 0, 0] = -torch.inf
    o = torch.einsum("nbhi,nbihd->bihd", lse_parts.softmax(0).nan_to_num(0), o_parts)
    o_parts[1] = torch.nan
    tensors = {"o_parts": o_parts, "lse_parts": lse_parts, "lse": lse_parts.logsumexp(0)}
    outcome = judge(tensors | {"o": o.half()})
    assert outcome.status == 0, outcome.out
    assert "a merge of 5 parts" in outcome.out
    assert judge(tensors | {"o": o_parts.nanmean(0).half()}).status == 1


def with_entry(tensor, at, value):
    tensor = tensor.clone()
    tensor[at] = value
    return tensor


MISTAKES = {
    "table": (lambda t: {"block_table": with_entry(t["block_table"], (0, 2), 5)}, "[0, 2] is 5"),
    "negative": (lambda t: {"block_table": with_entry(t["block_table"], (2, 0), -1)}, "is -1"),
    "poison": (lambda t: {"block_table": with_entry(t["block_table"], (0, 1), 3)}, "not finite"),
    "floats": (lambda t: {"block_table": t["block_table"].float()}, "must be int32 or int64"),
    "rows": (lambda t: {"block_table": t["block_table"][:2]}, "has rows for 2 sequences"),
    "too long": (lambda _: {"seqused_k": ints(49, 0, 1)}, "room for 0 to 48 rows"),
    "below 0": (lambda _: {"seqused_k": ints(1, -1, 1)}, "seqused_k is -1 for sequence 1"),
    "count": (lambda _: {"seqused_k": ints(1, 1)}, "one for each sequence"),
    "slot": (lambda _: {"cache_batch_idx": ints(0, 1, 3)}, "cache_batch_idx is 3"),
    "padding": (lambda _: {"cache_leftpad": ints(0, 1, 0)}, "cache_leftpad is 1"),
    "backward": (lambda t: {"do": t["o"].clone()}, "there is none with a paged cache"),
    "sinks": (lambda _: {"sinks": torch.zeros(2)}, "one for each head of q"),
    "nan sink": (lambda _: {"sinks": torch.full((4,), torch.nan)}, "'sinks' holds nan"),
    "descale": (lambda _: {"k_descale": torch.ones(1)}, "is for an FP8 'k'"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_bad_cache_is_refused(judge, mistake):
    change, phrase = MISTAKES[mistake]
    tensors = paged()
    assert_refused(judge(tensors | change(tensors), *CAUSAL), phrase)


@pytest.mark.parametrize("value", [torch.inf, torch.nan, 1e300])
def test_a_descale_must_be_finite(judge, value):
    descale = {"v_descale": torch.tensor(value, dtype=torch.float64)}
    assert_refused(judge(one_fp8_key(E4M3, 1.0) | descale), "must be a finite float32")


def test_dropout_needs_a_rate_and_a_keep_mask(judge):
    inputs, truth = trained()
    tensors = inputs | {"o": truth["o"].half()}
    for rate, phrase in [("1", "[0, 1)"), ("-0.1", "[0, 1)"), ("nan", "finite")]:
        assert_refused(judge(tensors, f"--dropout={rate}"), phrase)
    assert_refused(judge(tensors), "needs the rate", "--dropout")
    del tensors["keep"]
    assert_refused(judge(tensors, "--dropout=0.25"), "needs the tensor 'keep'")


def test_a_kernel_runs_on_a_saved_cache(emulate, tmp_path):
    save_file({n: x.clone() for n, x in paged(size=32).items()}, tmp_path / "in.safetensors")
    outcome = emulate("--input", tmp_path / "in.safetensors", *CAUSAL)
    assert outcome.status == 0, outcome.out
    assert outcome.case["kernels"][0].endswith("true>")  # the general kernel, which has pages
