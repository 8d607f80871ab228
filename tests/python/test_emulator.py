import numpy as np
import pytest
import subjects
import torch

from attncheck import InputError, verify
from attncheck.emulator import KernelFault, Module, Unmodelled

PTX = """
.version 8.0
.target sm_80
.address_size 64
.visible .entry axpb(.param .u64 to, .param .u64 from, .param .f32 a, .param .s32 b) {
  .reg .b64 %d<4>; .reg .b32 %r<2>; .reg .f32 %f<3>;
  mov.u32 %r0, %ctaid.x;
  ld.param.u64 %d0, [to];    mad.wide.u32 %d2, %r0, 4, %d0;
  ld.param.u64 %d1, [from];  mad.wide.u32 %d3, %r0, 4, %d1;
  ld.param.f32 %f0, [a];     ld.param.s32 %r1, [b];  cvt.rn.f32.s32 %f1, %r1;
  ld.global.f32 %f2, [%d3];  fma.rn.f32 %f2, %f0, %f2, %f1;  st.global.f32 [%d2], %f2;
  ret;
}
.visible .entry last_block(.param .u64 to) {
  .reg .b64 %d; .reg .b32 %r<2>;
  mov.u32 %r0, %ctaid.x;  ld.param.u64 %d, [to];  atom.global.exch.b32 %r1, [%d], %r0;
  ret;
}
.visible .entry fill(.param .u64 other, .param .u64 to, .param .s64 offset) {
  .reg .b64 %d<2>;
  ld.param.u64 %d0, [to];  ld.param.s64 %d1, [offset];  add.s64 %d0, %d0, %d1;
  st.global.v4.f32 [%d0], {1.0, 1.0, 1.0, 1.0};
  ret;
}
.visible .entry address(.param .u64 to, .param .u64 of) {
  .reg .b64 %d<2>;
  ld.param.u64 %d0, [to];  ld.param.u64 %d1, [of];  st.global.u64 [%d0], %d1;
  ret;
}
.visible .entry spin() { again: bra again; }
.visible .entry tick() { .reg .b32 %r; mov.u32 %r, %smid; ret; }
"""


@pytest.fixture(scope="module")
def module():
    return Module(PTX)


def test_tensors_change_in_place_even_where_they_overlap(module):
    to = torch.zeros(3)
    module.launch("axpb", 3, 1, [to, np.arange(3, dtype="f4"), 0.5, -2])
    assert to.tolist() == [-2, -1.5, -1]
    both = np.arange(4, dtype="f4")
    module.launch("axpb", (2, 1), 1, [both[2:], both, np.float32(10), 1])
    assert both.tolist() == [0, 1, 1, 11]


def test_an_array_is_as_aligned_on_the_device_as_on_the_host(module):
    x = np.zeros(300, "u1")
    address = np.zeros(1, "u8")
    for first in range(257):
        module.launch("address", 1, 1, [address, x[first:]])
        assert address[0] % 256 == (x.ctypes.data + first) % 256


@pytest.mark.parametrize("sanitize", [True, False])
def test_a_wide_store_to_a_slice_must_be_aligned_and_inside_it(module, sanitize):
    x = torch.zeros(12)

    def fill(other, to, offset=0):
        module.launch("fill", 1, 1, [other, to, offset], sanitize=sanitize)

    with pytest.raises(KernelFault, match="misaligned write of 16 bytes at offset 0"):
        fill(None, x[1:])
    with pytest.raises(KernelFault, match="out-of-bounds write of 16 bytes at offset -4"):
        fill(None, x[1:], -4)
    with pytest.raises(KernelFault, match="out-of-bounds write of 16 bytes at offset 28"):
        fill(None, x[1:11], 28)
    fill(x[1:], x[4:])
    assert x.tolist() == [0] * 4 + [1] * 4 + [0] * 4


def test_a_race_is_raised_unless_the_sanitizer_is_off(module):
    x = np.ones(1, "f4")
    with pytest.raises(KernelFault, match="race at offset 0"):
        module.launch("axpb", 1, 64, [x, x, 2.0, 0])
    x[0] = 1
    module.launch("axpb", 1, 64, [x, x, 2.0, 0], sanitize=False)
    assert x[0] == 4


def test_what_goes_wrong_in_a_kernel_is_raised(module):
    x = np.zeros(3, "f4")
    with pytest.raises(KernelFault, match="out-of-bounds"):
        module.launch("axpb", 4, 1, [x, x, 1.0, 1])
    with pytest.raises(KernelFault, match="out-of-bounds"):
        module.launch("axpb", 1, 1, [x, None, 1.0, 1])
    with pytest.raises(KernelFault, match="refused"):
        module.launch("spin", 1, 2048, [])
    with pytest.raises(KernelFault, match="spin"):
        module.launch("spin", 1, 1, [], timeout=0.05)
    with pytest.raises(Unmodelled, match="%smid"):
        module.launch("tick", 1, 1, [])
    with pytest.raises(Unmodelled):
        Module("no PTX")


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ([None], "takes 4 arguments"),
        ([None, None, 1.0, 2**40], "does not fit 4 bytes"),
        ([None, None, np.float64(1), 1], "argument 2 has 8 bytes"),
        (["x", None, 1.0, 1], "argument 0 is no number"),
    ],
)
def test_bad_arguments_are_refused(module, arguments, phrase):
    with pytest.raises(InputError, match=phrase):
        module.launch("axpb", 1, 1, arguments)


def test_under_verify_each_call_has_a_schedule_of_its_own(module):
    def fn(q, k, v, deterministic):
        last = np.zeros(1, "u4")
        module.launch("last_block", 64, 1, [last])
        shift = int(last[0])  # the order of the sum, and so its last bits
        return subjects.plain(q, k.roll(shift, 1), v.roll(shift, 1))

    report = verify(fn, cases="x/fp32/d16/q9-k99-det/normal", dtypes=["fp32"], backward=False)
    assert report.data["device"]["kind"] == "emulator"
    assert "differs between two runs in deterministic mode" in report.failures[0].cause


def test_under_verify_a_hang_keeps_to_the_timeout_and_ends_the_run(module):
    report = verify(lambda q, k, v: module.launch("spin", 1, 1, []), timeout=0.05)
    assert report.summary["fail"] == 3
    assert report.cases[-1].detail == "skipped after 3 hangs"


def test_under_verify_a_race_is_a_finding_with_its_sites(module):
    def fn(q, k, v):
        both = np.zeros(4, "f4")
        module.launch("axpb", 2, 1, [both[1:], both, 1.0, 1])
        return subjects.plain(q, k, v)

    (case,) = verify(fn, cases="x/fp16/d16/q9-k9/normal").failures
    assert [(f["check"], len(f["sites"])) for f in case.data["findings"]] == [("race", 2)]
