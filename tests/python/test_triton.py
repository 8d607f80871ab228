"""attncheck.emulate(): Triton code that was written for a GPU."""

import inspect
import os
import subprocess
import sys

import pytest
import torch
import triton
import triton_kernels as kernels
from triton.tools.tensor_descriptor import TensorDescriptor

import attncheck
from attncheck.emulator import KernelFault
from helpers import ROOT


@pytest.fixture
def gpu():
    with attncheck.emulate():
        yield


def line_with(comment):
    lines = inspect.getsource(kernels).splitlines()
    return f"triton_kernels.py:{next(n for n, x in enumerate(lines, 1) if x.endswith(comment))}"


def python(source, *arguments, **env):
    paths = [os.environ.get("PYTHONPATH", ""), ROOT / "tests/python"]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, paths))} | env
    command = [sys.executable, *(["-c", source] if source else []), *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True)


def test_a_launch_changes_its_tensors_in_place(gpu):
    x = torch.arange(100.0, device="cuda")
    assert kernels.scaled(x, 0.5).cpu().tolist() == [n / 2 for n in range(100)]


def test_a_tensor_says_where_it_is(gpu):
    host = torch.ones(4)
    moved = [host.cuda(), host.to("cuda:0"), torch.nn.Linear(1, 1).cuda().weight]
    assert all(
        x.is_cuda and x[:1].device == (x + 1).device == torch.device("cuda:0") for x in moved
    )
    assert [x.device.type for x in (host, moved[0].cpu())] == ["cpu", "cpu"]
    moved[0].zero_()
    assert host.sum() == 4


@pytest.mark.parametrize(("arch", "capability"), [("sm_80", (8, 0)), ("sm_89", (8, 9))])
def test_pytorch_and_triton_describe_the_same_gpu(arch, capability):
    with attncheck.emulate(arch):
        assert torch.cuda.is_available()
        assert torch.cuda.get_device_capability() == capability
        assert triton.runtime.driver.active.get_current_target().arch == int(arch[3:])
        # Libraries such as vLLM turn Triton off unless exactly one of its back ends is active.
        assert [n for n, x in triton.backends.backends.items() if x.driver.is_active()] == [
            "nvidia"
        ]


def test_a_custom_backward_pass_launches_too(gpu):
    x = torch.ones(5, device="cuda", requires_grad=True)
    kernels.Triple.apply(x).sum().backward()
    assert x.grad.tolist() == [3.0] * 5


def test_a_table_of_pointers_can_be_followed(gpu):
    tensors = [torch.full((3,), value, device="cuda") for value in (7.0, 9.0)]
    table = torch.tensor([x.data_ptr() for x in tensors], device="cuda")
    y = torch.empty(2, device="cuda")
    kernels.gather_firsts[(2,)](table, y)
    assert y.tolist() == [7, 9]


def test_a_descriptor_pads_with_zeros(gpu):
    x, y = torch.randn(16, 16, device="cuda"), torch.empty(16, 16, device="cuda")
    kernels.load_described[(1,)](TensorDescriptor.from_tensor(x, [16, 16]), y)
    assert torch.equal(y, torch.cat([x[8:], torch.zeros_like(x[8:])]))


@pytest.mark.parametrize(
    ("dtype", "result"),
    [
        (torch.int8, torch.int32),
        (torch.float8_e4m3fn, torch.float32),
        (torch.float8_e5m2, torch.float32),
    ],
)
def test_eight_bit_products_of_small_integers_are_exact(dtype, result):
    a, b = torch.randint(-4, 5, (2, 32, 32), generator=torch.Generator().manual_seed(0))
    with attncheck.emulate("sm_89"):
        c = torch.empty(32, 32, dtype=result, device="cuda")
        kernels.multiply[(1,)](a.to(dtype).cuda(), b.to(dtype).cuda(), c, 32)
    assert torch.equal(c.long(), a @ b)


def test_empty_tensors_hold_poison(gpu):
    assert torch.empty(3, device="cuda").isnan().all()


@pytest.mark.parametrize("spare", [0, 100], ids=["a whole tensor", "a view"])
def test_an_overrun_names_the_argument_and_the_line(gpu, spare):
    x, y = torch.ones(64, device="cuda"), torch.zeros(63 + spare, device="cuda")[:63]
    with pytest.raises(KernelFault, match=rf"(?s)\by\b.*{line_with('# overruns')}"):
        kernels.copy_unmasked[(1,)](x, y, 64)


def test_a_race_names_the_line(gpu):
    with pytest.raises(KernelFault, match=line_with("# races")):
        kernels.last_block_wins[(2,)](torch.zeros(1, dtype=torch.int32, device="cuda"))


@pytest.mark.parametrize("size", [1, 16, 64])
def test_a_tensor_with_fewer_elements_than_threads_may_be_updated_in_place(gpu, size):
    x = torch.ones(size, device="cuda")
    kernels.double_in_place[(1,)](x, size)
    assert x.tolist() == [2] * size
    with pytest.raises(KernelFault, match="two blocks"):
        kernels.double_in_place[(2,)](x, size)


@pytest.mark.parametrize("index", [0, 1, 2])
def test_an_atomic_on_a_bf16_may_swap_the_word_around_it(gpu, index):
    x = torch.zeros(3, dtype=torch.bfloat16, device="cuda")
    kernels.count_blocks[(5,)](x[index : index + 1])
    assert x.tolist() == [5 * (n == index) for n in range(3)]


def test_all_is_put_back_after_an_exception():
    def state():
        spaces = (torch.cuda, triton.runtime.driver, triton.knobs.cache, triton.runtime.Autotuner)
        return (
            [dict(vars(x)) for x in spaces],
            dict(os.environ),
            torch._C._len_torch_function_stack(),
        )

    before = state()
    with pytest.raises(ZeroDivisionError), attncheck.emulate():
        x = kernels.scaled(torch.ones(1, device="cuda"), 2.0) * (1 / 0)
    assert state() == before
    with attncheck.emulate():
        x = torch.ones(1, device="cuda")
    assert x.device.type == "cpu"


def test_kernels_are_kept_apart_from_those_of_real_runs(tmp_path):
    source = (
        "import attncheck, torch, triton_kernels\n"
        "with attncheck.emulate(): triton_kernels.scaled(torch.ones(1).cuda(), 2.0)"
    )
    folders = {"XDG_CACHE_HOME": str(tmp_path / "ours"), "TRITON_CACHE_DIR": str(tmp_path / "real")}
    cold, warm = python(source, **folders), python(source, **folders)
    assert (cold.returncode, warm.returncode) == (0, 0)
    assert "compiled scale_rows" in cold.stderr
    assert "compiled" not in warm.stderr
    assert not (tmp_path / "real").exists()


def test_an_unknown_architecture_or_an_old_triton_is_refused(monkeypatch):
    with pytest.raises(attncheck.InputError, match="sm_80"), attncheck.emulate("sm_75"):
        pass
    monkeypatch.setattr(triton, "__version__", "3.2.0")
    with pytest.raises(ImportError, match=r"3\.2\.0, which is too old"), attncheck.emulate():
        pass
    monkeypatch.setattr(triton, "__version__", "4.0.0")
    with pytest.warns(UserWarning, match=r"this is 4\.0\.0"), attncheck.emulate():
        pass


def test_the_pytest_flag_is_in_force_when_a_module_is_imported(tmp_path):
    (tmp_path / "test_mine.py").write_text(
        "import torch, triton, triton_kernels\n"
        "DEVICE = triton.runtime.driver.active.get_active_torch_device()\n"
        "assert torch.cuda.get_device_capability() == (8, 9)\n"
        "def test(): assert triton_kernels.scaled(torch.ones(1, device=DEVICE), 2.0).item() == 2\n"
    )
    flags = ["-p", "attncheck.pytest_plugin", "--attncheck-emulate", "--attncheck-arch=sm_89"]
    done = python(None, "-m", "pytest", "--rootdir", tmp_path, *flags, tmp_path / "test_mine.py")
    assert "1 passed" in done.stdout, done.stdout + done.stderr
