"""Lays a call's tensors out as views of larger ones, with poison around them."""

import torch

# Gaps are whole multiples of this many elements, which keeps rows 16-byte aligned.
GAP = 8


class Memory:
    """The tensors of one call, each (B, S, H, D) if `rows_first`, and otherwise (B, H, S, D)."""

    def __init__(
        self, values: dict[str, torch.Tensor], view: str, rows_first: bool, huge_padding: bool
    ) -> None:
        """The values are (B, H, S, D). `view` is a name from cases/case.cpp, or "contiguous"."""
        self._rows_first = rows_first
        self._like = values["q"]
        self._poison = torch.finfo(self._like.dtype).max if huge_padding else torch.nan
        self._buffers: dict[str, torch.Tensor] = {}
        fused = self._fused(values) if view == "fused" else {}
        self.tensors: dict[str, torch.Tensor] = {}
        for n, (name, x) in enumerate(values.items()):
            if view == "expanded" and name in ("k", "v"):
                placed = self._buffer(name, x[:, :1].shape, rows_first).copy_(x[:, :1]).expand_as(x)
            elif view in ("contiguous", "expanded"):
                placed = self.swap(self.swap(x).clone(memory_format=torch.contiguous_format))
            elif view == "transposed":
                placed = self._buffer(name, x.shape, not rows_first).copy_(x)
            else:
                placed = (
                    fused[name] if name in fused else self._padded(name, x.shape, n + 1)
                ).copy_(x)
            self.tensors[name] = self.swap(placed).detach()
        self._values = values
        self._before = {name: buffer.clone() for name, buffer in self._buffers.items()}

    def swap(self, tensor: torch.Tensor) -> torch.Tensor:
        """Between (B, H, S, D) and the function's layout."""
        return tensor.transpose(1, 2) if self._rows_first else tensor

    def changes(self) -> dict[str, str]:
        """What the function wrote to, by the tensor's name."""
        inputs = [
            n for n, x in self.tensors.items() if not torch.equal(self.swap(x), self._values[n])
        ]
        if inputs:
            return dict.fromkeys(inputs, "this input was changed")
        around = [n for n, x in self._buffers.items() if not same_values(x, self._before[n])]
        return dict.fromkeys(around, "the memory around this input was changed")

    def _buffer(self, name: str, shape: tuple[int, ...], rows_first: bool) -> torch.Tensor:
        """Dense and (B, H, S, D), with a batch entry of poison before it and after it."""
        b, h, s, d = shape
        sizes = (b + 2, s, h, d) if rows_first else (b + 2, h, s, d)
        self._buffers[name] = self._like.new_full(sizes, self._poison)
        inner = self._buffers[name][1:-1]
        return inner.transpose(1, 2) if rows_first else inner

    def _padded(self, name: str, shape: tuple[int, ...], gaps: int) -> torch.Tensor:
        b, h, s, d = shape
        larger = self._buffer(name, (b, h + gaps, s + gaps, d + GAP * gaps), self._rows_first)
        return larger[:, :h, :s, :d]

    def _fused(self, values: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """Slices of one projection's output, which has the heads of Q, K and V in each row."""
        b, heads, queries, d = values["q"].shape
        _, kv_heads, keys, _ = values["k"].shape
        whole = self._buffer("q", (b, heads + 2 * kv_heads, max(queries, keys), d), True)
        q, k, v = whole.split([heads, kv_heads, kv_heads], dim=1)
        return {"q": q[:, :, :queries], "k": k[:, :, :keys], "v": v[:, :, :keys]}


def same_values(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Unlike torch.equal, this takes NaN to be the same as NaN."""
    return a.shape == b.shape and bool(((a == b) | ((a != a) & (b != b))).all())
