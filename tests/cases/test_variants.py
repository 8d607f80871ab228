"""Files as people save them give the clean file's result, or say what is ambiguous."""

import re
import shlex
import struct
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import torch

from helpers import assert_refused, attncheck
from torch_attention import attend, narrow_inputs


def make(dtype=ml_dtypes.bfloat16, **sizes):
    inputs = narrow_inputs(torch.bfloat16 if dtype is ml_dtypes.bfloat16 else torch.half, **sizes)
    arrays = {name: x.float().numpy() for name, x in (inputs | attend(inputs)).items()}
    return {name: x if name == "lse" else x.astype(dtype) for name, x in arrays.items()}


def change(arrays, tensor=lambda x: x, lse=lambda x: x):
    return {name: (lse if name == "lse" else tensor)(x) for name, x in arrays.items()}


@pytest.fixture
def result(check, tmp_path):
    def run(arrays, *arguments):
        np.savez_compressed(tmp_path / "a.npz", **arrays)
        return check(tmp_path / "a.npz", *arguments)

    return run


@pytest.fixture
def same(result):
    def compare(clean, variant, *arguments):
        expected, got = result(clean), result(variant, *arguments)
        assert (expected.status, len(expected.case["tensors"])) == (0, 5)
        assert got.status == 0, got.err
        assert got.case["tensors"] == expected.case["tensors"]

    return compare


def test_ml_dtypes_gives_what_safetensors_does(result, judge):
    arrays = make()
    tensors = {name: torch.from_numpy(x.astype("f4")) for name, x in arrays.items()}
    expected = judge(change(tensors, torch.Tensor.bfloat16)).case
    assert expected["problem"]["dtype"] == "bf16"
    assert result(change(arrays, np.asfortranarray)).case["tensors"] == expected["tensors"]


@pytest.mark.parametrize(("dtype", "name"), [(ml_dtypes.bfloat16, "bf16"), (np.float16, "fp16")])
@pytest.mark.parametrize("stored", ["i2", "u2", "f4", ">f4"])
def test_a_stored_type_that_is_not_the_kernels(result, same, dtype, name, stored):
    clean = make(dtype)
    variant = change(clean, lambda x: x.astype(stored) if "f" in stored else x.view(stored))
    assert_refused(result(variant), f"--dtype {name}")
    same(clean, variant, "--dtype", name)


def test_a_float32_kernel_on_16_bit_values_is_judged_as_float32(result):
    inputs = narrow_inputs(torch.bfloat16)
    arrays = {name: x.float().numpy() for name, x in (inputs | attend(inputs)).items()}
    assert result(arrays).status == 0
    assert result(arrays | {"o": -arrays["o"]}).status == 1


def test_two_and_three_axes(result, same):
    one = make(batch=1, heads=1, kv_heads=1)
    same(one, change(one, lambda x: x[0, :, 0], lambda x: x[0, 0]))
    same(one, change(one, lambda x: x[0]))
    same(one, change(one, lambda x: x[:, :, 0]))

    heads = make(batch=1, kv_heads=2)
    rows_first = change(heads, lambda x: x[0], lambda x: x[0])
    assert_refused(result(rows_first), "ambiguous", "--layout bhsd", "--layout bshd")
    same(heads, rows_first, "--layout", "bshd")
    same(heads, change(rows_first, lambda x: x.swapaxes(0, 1)), "--layout", "bhsd")


def test_reference_keeps_the_number_of_axes(tmp_path):
    np.savez(tmp_path / "a.npz", **{n: np.ones((3, 8), "f2") for n in "qkv"})
    assert attncheck("reference", tmp_path / "a.npz", "-o", tmp_path / "b.npz").status == 0
    written = np.load(tmp_path / "b.npz")
    assert (written["o_bound"].shape, written["lse"].shape) == ((3, 8), (3,))


def test_the_shapes_of_lse(result, same):
    clean = make()
    for reshape in (
        lambda x: x[..., None],
        lambda x: x.swapaxes(1, 2),
        lambda x: x.swapaxes(1, 2)[..., None],
    ):
        same(clean, change(clean, lse=reshape))
    assert_refused(result(change(clean, lse=lambda x: x.swapaxes(0, 1))), "tensor 'lse' has shape")
    assert_refused(result(change(make(queries=4), lse=lambda x: x[..., None])), "ambiguous")


def test_other_names(result, same):
    clean = make()
    names = {
        "q": "Query",
        "k": "K",
        "v": "value",
        "do": "grad_output",
        "o": "OUT",
        "lse": "softmax_lse",
        "dq": "grad_q",
        "dk": "dK",
        "dv": "v.grad",
    }
    renamed = {names[name]: x for name, x in clean.items()}
    same(clean, renamed)
    assert result(renamed | {"grad_q": -clean["dq"]}).status == 1
    assert_refused(result(renamed | {"output": clean["o"]}), "'OUT' and 'output' could each be 'o'")
    assert result(clean | {"attn_mask": np.arange(13) > 0}).status == 1


@pytest.mark.parametrize("name", ["a.pt", "a.safetensors", "a.npz"])
def test_the_recipe_for_a_file_from_torch_save_works(check, tmp_path, name):
    inputs = narrow_inputs(torch.bfloat16)
    torch.save(inputs | {"o": attend(inputs)["o"].bfloat16()}, tmp_path / name)
    outcome = check(tmp_path / name)
    assert_refused(outcome, "never loaded")
    if name == "a.pt":
        _, *words, _, _ = shlex.split(re.search("python -c .*", outcome.err)[0])
        subprocess.run(
            [sys.executable, *words, tmp_path / name, tmp_path / "b.safetensors"], check=True
        )
        assert check(tmp_path / "b.safetensors").status == 0


def test_an_archive_that_overstates_a_size_is_refused_unread(check, tmp_path):
    np.savez_compressed(tmp_path / "a.npz", q=np.zeros(4))
    data = bytearray((tmp_path / "a.npz").read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 2**31)
    (tmp_path / "a.npz").write_bytes(data)
    assert_refused(check(tmp_path / "a.npz"), "tensor 'q'", "claims 2147483648 bytes")
