"""Tensor files, as NumPy and safetensors write them."""

import json
import random
import struct

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

from helpers import ROOT, assert_refused, attncheck
from torch_attention import attend, random_inputs


@pytest.fixture(scope="module")
def arrays():
    inputs = {name: x.half() for name, x in random_inputs(kv_heads=2).items()}
    outputs = {n: x.float() if n == "lse" else x.half() for n, x in attend(inputs).items()}
    return {name: x.numpy() for name, x in (inputs | outputs).items()}


def save(path, arrays):
    if path.suffix.lower() == ".safetensors":
        save_file({name: np.ascontiguousarray(x) for name, x in arrays.items()}, path)
    elif path.suffix == ".npz":
        (np.savez_compressed if "compressed" in path.name else np.savez)(path, **arrays)
    else:
        path.mkdir()
        for name, x in arrays.items():
            np.save(path / name, np.asfortranarray(x) if "fortran" in path.name else x)
    return path


@pytest.mark.parametrize("name", ["a.npz", "A.SAFETENSORS", "compressed.npz", "folder", "fortran"])
def test_every_format_gives_the_same_result(check, tmp_path, arrays, name):
    expected = check(save(tmp_path / "a.safetensors", arrays))
    outcome = check(save(tmp_path / name, arrays))
    assert outcome.status == 0
    assert len(outcome.case["tensors"]) == 5
    assert outcome.case["tensors"] == expected.case["tensors"]


def test_every_format_is_written_alike(tmp_path, arrays):
    source = save(tmp_path / "in.npz", arrays)
    for name in ("r.safetensors", "r.npz", "r/"):
        assert attncheck("reference", source, "-o", f"{tmp_path}/new/{name}").status == 0
    expected = load_file(tmp_path / "new/r.safetensors")
    assert len(expected) == 10
    for name, x in expected.items():
        assert x.dtype == np.float64
        np.testing.assert_array_equal(np.load(tmp_path / "new/r.npz")[name], x)
        np.testing.assert_array_equal(np.load(tmp_path / f"new/r/{name}.npy"), x)


def test_reference_does_not_overwrite_its_input(tmp_path, arrays):
    source = save(tmp_path / "in.npz", arrays)
    assert_refused(attncheck("reference", source, "-o", source), "overwrite")
    assert_refused(attncheck("reference", source, "-o", tmp_path / "out.txt"), "must end in")
    assert sorted(np.load(source)) == sorted(arrays)


def offsets(*values):
    return np.array(values, dtype=np.int32)


def packed(a, **more):
    return {n: a[n][0] for n in ("q", "k", "v", "o")} | more


MISTAKES = {
    "missing": (lambda a: {n: x for n, x in a.items() if n != "v"}, "no tensor 'v'"),
    "misnamed": (lambda a: {"qq": a["q"], "k": a["k"], "v": a["v"]}, "it has qq"),
    "short v": (lambda a: a | {"v": a["v"][:, 1:]}, "tensor 'v' has shape (2, 12, 2, 8)"),
    "narrow k": (lambda a: a | {"k": a["k"][..., 1:]}, "tensor 'k' has shape"),
    "transposed o": (lambda a: a | {"o": a["o"].swapaxes(1, 2)}, "tensor 'o' has shape"),
    "3-d q": (lambda a: a | {"q": a["q"][0]}, "tensor 'q' has shape (9, 4, 8)"),
    "empty q": (lambda a: a | {"q": a["q"][:, :0]}, "tensor 'q' has no elements"),
    "heads": (lambda a: a | {"q": a["q"][:, :, 1:]}, "3 heads of q are not a multiple"),
    "mixed types": (lambda a: a | {"k": a["k"].astype("f4")}, "tensor 'k' is fp32"),
    "float64": (lambda a: {n: x.astype("f8") for n, x in a.items()}, "--dtype"),
    "integers": (lambda a: a | {"q": a["q"].astype("i4")}, "tensor 'q' is int32"),
    "nan": (lambda a: a | {"k": a["k"] * np.float16("nan")}, "tensor 'k' holds"),
    "no do": (lambda a: {n: x for n, x in a.items() if n != "do"}, "without tensor 'do'"),
    "no outputs": (lambda a: {n: a[n] for n in "qkv"}, "no outputs"),
    "float mask": (lambda a: a | {"mask": np.zeros((9, 13))}, "tensor 'mask' must be boolean"),
    "bias shape": (lambda a: a | {"bias": np.zeros((13, 9))}, "tensor 'bias' has shape (13, 9)"),
    "nan bias": (lambda a: a | {"bias": np.full(13, np.nan)}, "tensor 'bias' holds nan"),
    "slopes": (lambda a: a | {"alibi_slopes": np.ones(3)}, "tensor 'alibi_slopes'"),
    "one offset list": (lambda a: packed(a, cu_seqlens_q=offsets(0, 9)), "'cu_seqlens_k'"),
    "falling offsets": (
        lambda a: packed(a, cu_seqlens_q=offsets(0, 5, 4), cu_seqlens_k=offsets(0, 1, 2)),
        "cu_seqlens_q falls from 5 to 4",
    ),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mismatched_file_is_refused_by_name(check, tmp_path, arrays, mistake):
    change, phrase = MISTAKES[mistake]
    assert_refused(check(save(tmp_path / "a.safetensors", change(arrays))), phrase)


def test_a_truncated_file_is_refused_by_name(check, tmp_path, arrays):
    path = save(tmp_path / "a.safetensors", arrays)
    path.write_bytes(path.read_bytes()[:-10])
    assert_refused(check(path), "truncated", "tensor 'v'")
    assert_refused(attncheck("run", "--input", path), "truncated", "tensor 'v'")

    member = save(tmp_path / "folder", arrays) / "k.npy"
    member.write_bytes(member.read_bytes()[:-10])
    assert_refused(check(member.parent), "tensor 'k' is truncated")


def test_a_damaged_archive_is_refused_by_name(check, tmp_path, arrays):
    path = save(tmp_path / "a.npz", arrays)
    data = bytearray(path.read_bytes())
    data[data.index(arrays["k"].tobytes())] ^= 1
    path.write_bytes(data)
    assert_refused(check(path), "tensor 'k'", "damaged")


def test_a_header_that_lies_about_size_takes_no_memory(check, tmp_path):
    header = json.dumps({"q": {"dtype": "F16", "shape": [2**40] * 4, "data_offsets": [0, 2]}})
    path = tmp_path / "a.safetensors"
    path.write_bytes(struct.pack("<Q", len(header)) + header.encode() + b"00")
    assert_refused(check(path), "tensor 'q'", "limit")


def test_pickles_are_never_loaded(check, tmp_path, arrays):
    np.savez(tmp_path / "a.npz", **(arrays | {"q": np.array([{}], dtype=object)}))
    assert_refused(check(tmp_path / "a.npz"), "tensor 'q' has the unsupported type")
    torch.save({}, tmp_path / "a.pt")
    assert_refused(check(tmp_path / "a.pt"), "never loaded")
    assert_refused(check(ROOT / "README.md"), "not a .safetensors file")


@pytest.mark.parametrize("suffix", [".safetensors", ".npz"])
def test_random_damage_never_crashes(tmp_path, arrays, suffix):
    path = save(tmp_path / f"a{suffix}", arrays)
    clean = path.read_bytes()
    rng = random.Random(0)
    for _ in range(150):
        data = bytearray(
            clean[: rng.choice([len(clean), len(clean), rng.randrange(1, len(clean))])]
        )
        for _ in range(3):
            data[rng.randrange(min(len(data), 700))] = rng.choice(b'0129-,"[]{}\xff\0')
        path.write_bytes(data)
        outcome = attncheck("check", path)
        assert outcome.status in (0, 1, 2), outcome.err


def test_what_was_ignored_or_changed_is_said(check, tmp_path, arrays):
    wide = arrays | {
        "q": arrays["q"].astype("f4") * np.float32(1 + 2**-20),
        "grad_q": np.ones(1, "c8"),
    }
    outcome = check(save(tmp_path / "a.npz", wide), "--dtype", "fp16")
    assert outcome.status == 0
    assert "values of 'q' were rounded to fp16" in outcome.out
    assert "ignored tensors: grad_q" in outcome.out
