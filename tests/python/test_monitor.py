"""attncheck.monitor(), on small models of our own. tests/examples has those on GPT-2."""

import gc
import shlex
import sys
import types
import weakref

import pytest
import subjects
import torch
from torch.nn.functional import scaled_dot_product_attention

import attncheck
import helpers


def sdpa(q, k, v, scale):
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    return scaled_dot_product_attention(q, k, v, is_causal=True, scale=scale).transpose(1, 2)


class Attention(torch.nn.Module):
    def __init__(self, attend):
        super().__init__()
        self.project, self.attend = torch.nn.Linear(32, 96), attend

    def forward(self, x):
        q, k, v = self.project(x).unflatten(-1, (3, 2, 16)).unbind(2)
        return x + self.attend(q, k, v, 0.25).flatten(2)


def model_of(*functions):
    torch.manual_seed(0)
    return torch.nn.Sequential(*map(Attention, functions))


def tokens(count=40):
    return 2 * torch.randn(2, count, 32, generator=torch.Generator().manual_seed(1))


@pytest.fixture
def flash_attn(monkeypatch):
    """Stands in for the package. A test sets `fault`, which changes the inputs."""
    package = types.ModuleType("flash_attn")
    package.fault = lambda q, k, v: (q, k, v)

    def flash_attn_func(q, k, v, dropout_p=0.0, softmax_scale=None, causal=False):
        return subjects.full(*package.fault(q, k, v), softmax_scale, causal)[0]

    package.flash_attn_func = flash_attn_func
    package.attend = lambda q, k, v, scale: package.flash_attn_func(q, k, v, 0.0, scale, True)
    monkeypatch.setitem(sys.modules, "flash_attn", package)
    return package


def test_every_layer_gets_a_row_and_no_result_changes(capsys):
    def step(model):
        y = model(tokens())
        return [y, *torch.autograd.grad(y.square().sum(), list(model.parameters()))]

    model = model_of(sdpa, sdpa)
    with attncheck.monitor(model) as report:
        watched = step(model)
    assert report.passed, report
    assert [(x.name, x.forward_calls, x.backward_calls) for x in report.layers] == [
        ("0", 1, 1),
        ("1", 1, 1),
    ]
    assert str(report) in capsys.readouterr().out
    assert report.worst_file is None
    assert all(map(torch.equal, watched, step(model)))
    assert scaled_dot_product_attention is torch._C._nn.scaled_dot_product_attention


def test_a_wrong_call_is_saved_with_a_command_that_fails_too(flash_attn, tmp_path):
    flash_attn.fault = lambda q, k, v: (q * 1.02, k, v)
    model = model_of(sdpa, flash_attn.attend, sdpa)
    with attncheck.monitor(model, out=tmp_path / "a folder") as report:
        model(tokens())
    assert [layer.name for layer in report.failures] == ["1"]
    assert "scale" in report.failures[0].detail
    assert helpers.attncheck(*shlex.split(report.worst_command)[1:]).status == 1


def test_a_wrong_gradient_is_found(flash_attn, tmp_path):
    flash_attn.fault = lambda q, k, v: (q, k, (v + v.detach()) / 2)
    model = model_of(flash_attn.attend, sdpa)
    with attncheck.monitor(model, out=tmp_path) as report:
        y = model(tokens())
        assert report.passed
        y.sum().backward()
    assert [(layer.name, layer.worst_tensor) for layer in report.failures] == [("0", "dv")]


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (1.02, "fail")])
def test_a_long_call_is_sampled(flash_attn, tmp_path, factor, verdict):
    flash_attn.fault = lambda q, k, v: (q * factor, k, v)
    model = model_of(flash_attn.attend)
    with attncheck.monitor(model, rows=32, out=tmp_path) as report:
        model(tokens(300)).sum().backward()
    assert report.verdict == verdict
    assert "only a sample" in str(report)


def test_no_tensor_of_a_passing_call_is_kept():
    storages = []

    def attend(q, k, v, scale):
        storages.append(weakref.ref(q.untyped_storage()))
        return sdpa(q, k, v, scale)

    model = model_of(attend)
    with attncheck.monitor(model) as report:
        model(tokens())  # its backward pass never comes
        model(tokens()).sum().backward()
        gc.collect()
        assert [storage() for storage in storages] == [None, None]
    assert report.passed


@pytest.mark.parametrize(
    ("attend", "reason"),
    [
        (lambda q, k, v, _: subjects.plain(q, k, v), "no attention function"),
        (lambda q, k, v, _: scaled_dot_product_attention(q, k, v, dropout_p=0.1), "dropout"),
    ],
)
def test_a_layer_that_could_not_be_judged_is_no_pass(attend, reason):
    model = model_of(sdpa, attend)
    with attncheck.monitor(model) as report:
        model(tokens())
    assert [layer.verdict for layer in report.layers] == ["pass", "undecided"]
    assert reason in str(report)
    assert not report


def test_no_call_is_no_pass():
    with attncheck.monitor(torch.nn.Linear(1, 1)) as report:
        sdpa(*torch.ones(3, 1, 2, 1, 8), 1.0)  # not the model's
    assert str(report) == "UNDECIDED: no attention call was seen"
    assert not report


def test_pytorchs_own_layer_is_followed():
    model = torch.nn.TransformerEncoderLayer(32, 2, 32, dropout=0.0, batch_first=True)
    with attncheck.monitor(model) as report:
        model(tokens()).square().sum().backward()
    assert [(x.name, x.verdict, x.backward_calls) for x in report.layers] == [
        ("self_attn", "pass", 1)
    ]


def test_a_model_on_the_emulated_gpu_is_followed():
    with attncheck.emulate():
        model = model_of(sdpa).cuda()
        with attncheck.monitor(model) as report:
            model(tokens().cuda()).sum().backward()
    assert report.passed, report
