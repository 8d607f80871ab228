"""Each feature of the oracle against PyTorch's float64 autograd."""

import pytest
import torch
from safetensors.torch import load_file, save_file

from helpers import attncheck
from torch_attention import assert_agree, attend, flags, random_inputs


def draw(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(1))


# name: (sizes, extra tensors, options)
FEATURES = {
    "plain": ({}, {}, {}),
    "bottom-right": ({}, {}, {"causal": "bottom-right"}),
    "top-left": ({}, {}, {"causal": "top-left"}),
    "empty rows": ({"queries": 20}, {}, {"causal": "bottom-right"}),
    "several blocks": ({"queries": 300, "keys": 270}, {}, {"causal": "top-left"}),
    "grouped heads": ({"kv_heads": 2}, {}, {}),
    "multi-query": ({"kv_heads": 1}, {}, {"causal": "bottom-right"}),
    "scale": ({}, {}, {"scale": 0.9}),
    "window": ({}, {}, {"window": (3, 2)}),
    "left window, more queries": ({"queries": 20}, {}, {"window": (0, -1)}),
    "right window": ({}, {}, {"window": (-1, 1)}),
    "causal window": ({}, {}, {"causal": "top-left", "window": (2, 5)}),
    "softcap": ({}, {}, {"softcap": 1.5, "causal": "bottom-right"}),
    "alibi": ({}, {"alibi_slopes": draw(4).abs()}, {}),
    "alibi for each sequence": ({}, {"alibi_slopes": draw(2, 4).abs()}, {"causal": "top-left"}),
    "odd head sizes": ({"size": 59, "value_size": 3}, {}, {}),
    "mask": ({}, {"mask": draw(9, 13) > 1}, {}),
    "padding mask": ({}, {"mask": draw(2, 1, 1, 13) > 0}, {"causal": "bottom-right"}),
    "bias": ({}, {"bias": draw(4, 9, 13)}, {}),
    "everything": (
        {"kv_heads": 2, "value_size": 5},
        {"mask": draw(2, 1, 9, 1) > -1, "bias": draw(4, 1, 13), "alibi_slopes": draw(4).abs()},
        {"window": (6, 1), "softcap": 2, "scale": 0.6},
    ),
}


def reference(tmp_path, tensors, *arguments):
    save_file({name: x.contiguous() for name, x in tensors.items()}, tmp_path / "in.safetensors")
    outcome = attncheck(
        "reference", tmp_path / "in.safetensors", "-o", tmp_path / "out.safetensors", *arguments
    )
    assert outcome.status == 0, outcome.err
    return load_file(tmp_path / "out.safetensors")


@pytest.mark.parametrize("feature", FEATURES)
def test_fast_tier(tmp_path, feature):
    sizes, extra, options = FEATURES[feature]
    tensors = random_inputs(**sizes) | extra
    assert_agree(reference(tmp_path, tensors, *flags(options)), attend(tensors, **options))


def test_exact_tier(tmp_path):
    sizes, extra, options = FEATURES["everything"]
    tensors = random_inputs(**sizes) | extra
    got = reference(tmp_path, tensors, "--exact", *flags(options))
    assert_agree(got, attend(tensors, **options))


def test_results_are_in_the_layout_of_the_inputs(tmp_path):
    tensors = random_inputs()
    got = reference(
        tmp_path, {n: x.transpose(1, 2) for n, x in tensors.items()}, "--layout", "bhsd"
    )
    expected = {n: x if n == "lse" else x.transpose(1, 2) for n, x in attend(tensors).items()}
    assert_agree(got, expected)
    assert all(got[f"{name}_bound"].shape == x.shape for name, x in expected.items())


def test_packed_batch(tmp_path):
    tensors = random_inputs(queries=12, keys=15, kv_heads=2, batch=1)
    queries, keys, slopes = [0, 4, 4, 12], [0, 9, 10, 15], draw(3, 4).abs()
    packed = {name: x[0] for name, x in tensors.items()} | {
        "cu_seqlens_q": torch.tensor(queries, dtype=torch.int32),
        "cu_seqlens_k": torch.tensor(keys),
        "alibi_slopes": slopes,
    }
    got = reference(tmp_path, packed, "--causal", "bottom-right")

    assert not got["dk"][9].any()  # its sequence has no queries
    for n in (0, 2):
        rows = {"q": slice(*queries[n : n + 2]), "k": slice(*keys[n : n + 2])}
        rows |= {"v": rows["k"], "do": rows["q"], "o": rows["q"]}
        alone = {name: x[:, rows[name]] for name, x in tensors.items()}
        part = {name: got[name][None, rows[name[-1]]] for name in ("o", "dq", "dk", "dv")}
        part["lse"] = got["lse"][None, :, rows["q"]]
        assert_agree(part, attend(alone | {"alibi_slopes": slopes[n]}, causal="bottom-right"))
