"""Turns the arguments of a Triton kernel into the parameters of its PTX, and launches that."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from triton.backends.nvidia.driver import TMA_DTYPE_DEVICE_TO_HOST
from triton.runtime import _allocation

from attncheck import _core, _launches
from attncheck._triton import gpu

WARP_SIZE = 32
MOST_SECONDS = 600.0
TF32 = 11  # among the types of a tensor map
FLOATS: dict[str, Any] = {
    "fp16": np.float16,
    "fp32": np.float32,
    "f32": np.float32,
    "fp64": np.float64,
}


class Function(NamedTuple):
    """A loaded kernel."""

    gpu: gpu.Gpu
    module: _core.PtxModule
    name: str
    swaps_words: bool  # whether it has a compare-and-swap of 32 bits


def _float_bits(kind: str, value: float) -> int:
    if kind == "bf16":  # cut, not rounded, as Triton's own launcher does
        return _float_bits("fp32", value) >> 16
    with np.errstate(over="ignore"):
        return int.from_bytes(FLOATS[kind](value).tobytes(), "little")


def _descriptor_fields(descriptor: Any) -> list[int]:
    """What follows its base, on a GPU with no tensor memory accelerator."""
    flags = [descriptor.padding == "nan"]
    if hasattr(descriptor, "round_f32_to_tf32"):
        flags.append(descriptor.round_f32_to_tf32)
    geometry = [*descriptor.shape, *descriptor.strides]
    return [int(number) for number in (*geometry, *flags, *geometry)]


def _pointer(value: Any) -> Any:
    if value is None or isinstance(value, int | torch.Tensor):
        return 0 if value is None else value
    # triton.reinterpret() keeps its tensor as `base`.
    return _pointer(value.base) if hasattr(value, "base") else value.data_ptr()


class TensorMap:
    """A descriptor from the host. It is encoded once its tensor has an address on the device."""

    def __init__(self, descriptor: Any, layout: dict[str, Any]) -> None:
        if layout["fp4_padded"] or layout.get("is_im2col"):
            raise _core.Unmodelled("a tensor descriptor for FP4, or in im2col mode")
        self.tensor = _pointer(descriptor.base)
        self._descriptor = descriptor
        self._layout = layout

    def encode(self, address: int) -> bytes:
        descriptor, layout = self._descriptor, self._layout
        rounds = getattr(descriptor, "round_f32_to_tf32", False)
        return _core.tensor_map(
            TF32 if rounds else TMA_DTYPE_DEVICE_TO_HOST[layout["elem_type"]],
            address,
            [int(size) for size in reversed(descriptor.shape)],
            [
                int(stride) * layout["elem_size"] % 2**64
                for stride in reversed(descriptor.strides[:-1])
            ],
            list(reversed(layout["block_size"])),
            layout["swizzle"],
            descriptor.padding == "nan",
        )


def _parameters(
    name: str, kind: Any, value: Any, layouts: Iterator[Any]
) -> Iterator[tuple[str, Any]]:
    """Those of one argument, by name. Each is a tensor, a tensor map, or an integer that holds its
    bits. `layouts` gives what Triton has chosen for each descriptor in turn, on Hopper.
    """
    if isinstance(kind, tuple):
        for index, (part, item) in enumerate(zip(kind, value, strict=True)):
            yield from _parameters(f"{name}[{index}]", part, item, layouts)
    elif kind.startswith("tensordesc") and (layout := next(layouts, None)):
        yield name, TensorMap(value, layout)
        yield from ((name, int(number)) for number in (*value.shape, *value.strides))
    elif kind.startswith("tensordesc"):
        yield name, _pointer(value.base)
        yield from ((name, number) for number in _descriptor_fields(value))
    elif kind.startswith("*"):
        yield name, _pointer(value)
    elif kind in FLOATS or kind == "bf16":
        yield name, _float_bits(kind, value)
    elif kind != "constexpr":
        yield name, int(value)


class Launcher:
    """Triton makes one for each compiled kernel."""

    def __init__(self, source: Any, metadata: Any) -> None:
        self._signature = source.signature
        self._metadata = metadata

    def __call__(self, *call: Any) -> None:
        x, y, z, stream, function, _, description, on_enter, on_exit, *arguments = call
        layouts = iter(getattr(self._metadata, "tensordesc_meta", None) or ())
        parameters = [
            parameter
            for (name, kind), value in zip(self._signature.items(), arguments, strict=True)
            for parameter in _parameters(str(name), kind, value, layouts)
        ]
        grid = [int(x) * self._metadata.num_ctas, int(y), int(z)]
        parameters += self._scratch(math.prod(grid), stream)
        if on_enter is not None:
            on_enter(description)
        if math.prod(grid) > 0:
            with torch._C.DisableTorchFunction():
                self._launch(function, grid, parameters)
        if on_exit is not None:
            on_exit(description)

    def _scratch(self, blocks: int, stream: int) -> Iterator[tuple[str, Any]]:
        """Every kernel ends with these two pointers."""
        allocators = {"global": _allocation._allocator, "profile": _allocation._profile_allocator}
        for use, allocator in allocators.items():
            size = blocks * getattr(self._metadata, f"{use}_scratch_size")
            alignment = getattr(self._metadata, f"{use}_scratch_align")
            buffer = allocator.get()(size, alignment, stream) if size > 0 else None
            yield f"Triton's {use} scratch", _pointer(buffer)

    def _launch(
        self, function: Function, grid: list[int], parameters: list[tuple[str, Any]]
    ) -> None:
        sizes = function.module.parameter_bytes(function.name)
        if len(sizes) != len(parameters):
            raise _core.Unmodelled(
                f"this Triton gives {function.name} {len(sizes)} parameters, "
                f"where {len(parameters)} were expected"
            )
        pointees = [(name, x.tensor if isinstance(x, TensorMap) else x) for name, x in parameters]
        tensors = {name: x for name, x in pointees if isinstance(x, torch.Tensor)}
        with function.gpu.memory.lend(tensors, function.swaps_words) as addresses:
            values = [addresses[name] if isinstance(x, torch.Tensor) else x for name, x in pointees]
            packed = [
                x.encode(value)
                if isinstance(x, TensorMap)
                else (value % 256**size).to_bytes(size, "little")
                for (_, x), value, size in zip(parameters, values, sizes, strict=True)
            ]
            block = [WARP_SIZE * self._metadata.num_warps, 1, 1]
            cluster = [self._metadata.num_ctas, 1, 1] if self._metadata.num_ctas > 1 else []
            _launches.launch(
                function.module,
                function.name,
                (grid, block, packed, self._metadata.shared, cluster),
                seed=0,
                seconds=MOST_SECONDS,
                sanitize=True,
                fuse=self._metadata.enable_fp_fusion,
            )
