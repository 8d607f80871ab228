"""The whole path, on a layer of GPT-2."""

import subprocess
import sys

import pytest
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from helpers import ROOT, attncheck, skip_for_lack_of
from torch_attention import assert_agree, attend

CAUSAL = ("--causal", "bottom-right")


@pytest.fixture(scope="module", params=["fp16", "bf16"])
def activations(request, tmp_path_factory):
    try:
        hf_hub_download("openai-community/gpt2", "config.json")
    except OSError:
        skip_for_lack_of("GPT-2 from Hugging Face")
    path = tmp_path_factory.mktemp("gpt2") / "layer.safetensors"
    script = ROOT / "examples/save_activations.py"
    subprocess.run([sys.executable, script, "-o", path, "--dtype", request.param], check=True)
    return path


def test_the_cuda_kernel_passes(emulate, activations):
    outcome = emulate("--input", activations, *CAUSAL)
    assert outcome.status == 0, outcome.out
    assert [tensor["sight"] for tensor in outcome.case["tensors"]] == ["sighted"] * 5
    assert outcome.case["tensors"][0]["elements"] == 300 * 12 * 64


def test_the_reference_agrees_with_pytorch(activations, tmp_path):
    truth = tmp_path / "truth.safetensors"
    assert attncheck("reference", activations, "-o", truth, *CAUSAL).status == 0
    assert_agree(load_file(truth), attend(load_file(activations), causal="bottom-right"))
