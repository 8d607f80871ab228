"""Lays a call's tensors out as views of larger ones, with poison around them."""

import torch

# Gaps are whole multiples of this many bytes, which keeps rows aligned.
GAP_BYTES = 16


class Memory:
    """The tensors of one call that have channels. Each is indexed as (B, H, S, D).

    They lie as (B, S, H, D) if `rows_first`, unless the view says otherwise.
    """

    def __init__(
        self, values: dict[str, torch.Tensor], poison: dict[str, float], view: str, rows_first: bool
    ) -> None:
        self._values = values
        self._poison = poison
        self._rows_first = rows_first
        self._buffers: dict[str, torch.Tensor] = {}
        fused = self._fused() if view == "fused" else {}
        self.tensors: dict[str, torch.Tensor] = {}
        for n, (name, x) in enumerate(values.items()):
            if view == "expanded" and name in ("k", "v"):
                placed = self._buffer(name, x[:, :1].shape, rows_first).copy_(x[:, :1]).expand_as(x)
            elif view in ("contiguous", "expanded"):
                placed = self.swap(self.swap(x).clone(memory_format=torch.contiguous_format))
            elif view == "transposed":
                placed = self._buffer(name, x.shape, not rows_first).copy_(x)
            else:
                placed = (fused[name] if name in fused else self._padded(name, n + 1)).copy_(x)
            self.tensors[name] = placed
        self._before = {name: buffer.clone() for name, buffer in self._buffers.items()}

    def swap(self, tensor: torch.Tensor) -> torch.Tensor:
        """Between (B, H, S, D) and the function's order of axes."""
        return tensor.transpose(1, 2) if self._rows_first else tensor

    def restore(self, name: str) -> None:
        """Undoes what the function was meant to write to a tensor."""
        self.tensors[name].copy_(self._values[name])

    def changes(self) -> dict[str, str]:
        """What the function wrote to, by the tensor's name."""
        inputs = [n for n, x in self.tensors.items() if not same_values(x, self._values[n])]
        if inputs:
            return dict.fromkeys(inputs, "this input was changed")
        around = [n for n, x in self._buffers.items() if not same_values(x, self._before[n])]
        return dict.fromkeys(around, "the memory around this input was changed")

    def _buffer(self, name: str, shape: tuple[int, ...], rows_first: bool) -> torch.Tensor:
        """Dense and (B, H, S, D), with a batch entry of poison before it and after it."""
        b, h, s, d = shape
        sizes = (b + 2, s, h, d) if rows_first else (b + 2, h, s, d)
        self._buffers[name] = self._values[name].new_full(sizes, self._poison[name])
        inner = self._buffers[name][1:-1]
        return inner.transpose(1, 2) if rows_first else inner

    def _padded(self, name: str, gaps: int) -> torch.Tensor:
        b, h, s, d = self._values[name].shape
        gap = GAP_BYTES // min(self._values[name].element_size(), 2)
        larger = self._buffer(name, (b, h + gaps, s + gaps, d + gap * gaps), self._rows_first)
        return larger[:, :h, :s, :d]

    def _fused(self) -> dict[str, torch.Tensor]:
        """Slices of one projection's output, which has the heads of Q, K and V in each row.

        Q and V are left out if their type, batch or head size is not K's.
        """
        k = self._values["k"]
        parts = {
            name: x
            for name, x in self._values.items()
            if name in ("q", "k", "v")
            and (x.dtype, len(x), x.shape[3]) == (k.dtype, len(k), k.shape[3])
        }
        heads = [x.shape[1] for x in parts.values()]
        rows = max(x.shape[2] for x in parts.values())
        whole = self._buffer(next(iter(parts)), (len(k), sum(heads), rows, k.shape[3]), True)
        return {
            name: share[:, :, : x.shape[2]]
            for (name, x), share in zip(parts.items(), whole.split(heads, dim=1), strict=True)
        }


def same_values(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Unlike torch.equal, this takes NaN to be the same as NaN."""
    if a.element_size() == 1:  # PyTorch compares no FP8
        a, b = a.float(), b.float()
    return a.shape == b.shape and bool(((a == b) | ((a != a) & (b != b))).all())
