"""A call's tensors as the function sees them, and its results as the core wants them."""

from typing import Any

import torch

from attncheck._call import Call
from attncheck._packing import INDICES, choose_packing
from attncheck._signature import Signature
from attncheck._views import Memory


class BadResultError(Exception):
    """The function returned something that is no attention output."""


def snapshot(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().resolve_neg().to("cpu", torch.float64, copy=True)


class Placement:
    def __init__(self, call: Call, signature: Signature, device: torch.device) -> None:
        self.call = call
        self._packing = packing = choose_packing(call, signature)
        self._rows_first = signature.style.rows_first
        values = {n: packing.move(n).to(device, x.dtype) for n, x in call.inputs.items()}
        poison = {n: x.poison for n, x in call.inputs.items() if x.poison is not None}
        self.memory = Memory({n: values[n] for n in poison}, poison, call.view, self._rows_first)

        # The inputs, by the core's names.
        self.tensors = {n: x for n, x in values.items() if n not in INDICES}
        self.tensors |= {n: x.to(device, torch.int32) for n, x in packing.indices.items()}
        for name, x in self.memory.tensors.items():
            placed = self.memory.swap(x)
            self.tensors[name] = (placed if packing.has_batch_axis(name) else placed[0]).detach()
        batch, _, _, value_size = call.outputs["o"].shape
        if call.options["v_in_k"]:
            self.tensors["v"] = self.tensors["k"][..., :value_size]
        for name in call.inputs.keys() & {"o_parts", "lse_parts"}:
            self.tensors[name] = self.tensors[name].unflatten(0, (-1, batch))

    def read(self, name: str, tensor: Any) -> torch.Tensor:
        """Takes O, LSE or the gradient of Q, K or V as the function gave it."""
        symbol = self.call.outputs[name].symbol
        if not isinstance(tensor, torch.Tensor) or not tensor.is_floating_point():
            kind = tensor.dtype if isinstance(tensor, torch.Tensor) else type(tensor).__name__
            raise BadResultError(f"{symbol} must be a floating-point tensor, not {kind}")
        whole = torch.zeros(self._packing.moved_shape(name), dtype=torch.float64)
        target = whole if name == "lse" else self.memory.swap(whole)
        if not self._packing.has_batch_axis(name):
            target = target[0]
            # The rows after the last sequence may be left out.
            rows = int(self._packing.indices["cu_seqlens_q"][-1])
            used = {"o": target[:rows], "lse": target[:, :rows]}.get(name, target)
            target = used if tensor.shape == used.shape else target
        if tensor.shape != target.shape:
            raise BadResultError(
                f"{symbol} has shape {tuple(tensor.shape)}, but must have {tuple(target.shape)}"
            )
        target.copy_(snapshot(tensor))
        return self._packing.move_back(name, whole)
