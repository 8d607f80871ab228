"""attncheck.monitor() on GPT-2, with left padding and while it generates."""

import pytest
import torch
from transformers import AttentionInterface, AutoModelForCausalLM, AutoTokenizer
from transformers.integrations.sdpa_attention import sdpa_attention_forward

import attncheck
from helpers import skip_for_lack_of

NAME = "openai-community/gpt2"
PROMPTS = [
    "A kernel that is wrong by a little is harder to find than one that is wrong by a lot, because "
    "every test allows for rounding, and nobody knows how much rounding to allow for.",
    "The short one is padded",
]
LAYERS = [f"transformer.h.{n}.attn" for n in range(12)]


@pytest.fixture(scope="module")
def batch():
    try:
        tokenizer = AutoTokenizer.from_pretrained(NAME, padding_side="left")
    except OSError:
        skip_for_lack_of("GPT-2 from Hugging Face")
    tokenizer.pad_token = tokenizer.eos_token
    return tokenizer(PROMPTS, padding=True, return_tensors="pt")


def load(implementation, dtype):
    return AutoModelForCausalLM.from_pretrained(
        NAME, attn_implementation=implementation, dtype=dtype
    )


def generate(model, batch):
    return model.generate(**batch, max_new_tokens=3, do_sample=False, pad_token_id=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("implementation", ["sdpa", "eager"])
def test_no_false_alarm(batch, implementation, dtype):
    model = load(implementation, dtype)
    with attncheck.monitor(model) as report:
        tokens = generate(model, batch)
        model(**batch, labels=batch.input_ids).loss.backward()
    assert report.passed, report
    assert [(x.name, x.forward_calls, x.backward_calls) for x in report.layers] == [
        (name, 4, 1) for name in LAYERS
    ]
    # Eager attention hides padding with a finite number, so those rows have no one right result.
    assert report.padded_calls == (len(LAYERS) if implementation == "eager" else 0)
    assert torch.equal(tokens, generate(model, batch))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("faulty", [0, 7])
def test_an_error_of_scale_is_found_in_its_layer_alone(batch, monkeypatch, tmp_path, faulty, dtype):
    def attend(module, *tensors, scaling, **options):
        scaling *= 1.02 if module.layer_idx == faulty else 1
        return sdpa_attention_forward(module, *tensors, scaling=scaling, **options)

    monkeypatch.setitem(AttentionInterface._global_mapping, "sdpa", attend)
    model = load("sdpa", dtype)
    with attncheck.monitor(model, out=tmp_path) as report:
        generate(model, batch)
    assert [layer.name for layer in report.layers if layer.verdict != "pass"] == [LAYERS[faulty]]
    assert report.verdict == "fail"
