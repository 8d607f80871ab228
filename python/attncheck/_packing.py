"""Presents a batch as a style wants it: packed, or as a cache with an entry for each sequence."""

from dataclasses import dataclass, field

import torch

from attncheck._call import Call
from attncheck._signature import Signature

QUERY_SIDE = ("q", "do", "o", "lse", "dq")
KEY_SIDE = ("k", "v", "dk", "dv")
INDICES = ("cu_seqlens_q", "cu_seqlens_k", "seqused_k")
NO_ROW = -1


@dataclass
class Packing:
    """Moves the rows of (B, H, S, D) tensors to other batch entries, and back."""

    call: Call
    # The offsets and lengths that describe the result.
    indices: dict[str, torch.Tensor] = field(default_factory=dict)
    # For each tensor that is moved, the (B', S') places that its rows have among the B * S.
    sources: dict[str, torch.Tensor] = field(default_factory=dict)

    def has_batch_axis(self, name: str) -> bool:
        """A packed tensor has one batch entry, and the function gets it without that axis."""
        if name in KEY_SIDE:
            return "cu_seqlens_k" not in self.indices or "block_table" in self.call.inputs
        return name not in QUERY_SIDE or "cu_seqlens_q" not in self.indices

    def move(self, name: str) -> torch.Tensor:
        """The values of an input."""
        x, poison = self.call.values[name], self.call.inputs[name].poison
        if name not in self.sources or poison is None:
            return x
        rows = x.transpose(1, 2).flatten(0, 1)
        rows = torch.cat([rows, rows.new_full((1, *rows.shape[1:]), poison)])  # for NO_ROW
        return rows[self.sources[name]].transpose(1, 2)

    def moved_shape(self, name: str) -> tuple[int, ...]:
        """That of an output."""
        batch, heads, rows, *channels = self.call.outputs[name].shape
        if name in self.sources:
            batch, rows = self.sources[name].shape
        return batch, heads, rows, *channels

    def move_back(self, name: str, x: torch.Tensor) -> torch.Tensor:
        """An output. The rows that the function was not given are zero."""
        if name not in self.sources:
            return x
        batch, heads, rows, *channels = self.call.outputs[name].shape
        result = x.new_zeros(batch * rows + 1, heads, *channels)
        result[self.sources[name]] = x.transpose(1, 2)
        return result[:-1].view(batch, rows, heads, *channels).transpose(1, 2)


def _offsets(lengths: torch.Tensor) -> torch.Tensor:
    return torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])


def _key_offsets(packing: Packing) -> torch.Tensor:
    """Where each sequence's share of K starts, if K has no pages and no slots."""
    batch, _, keys, _ = packing.call.inputs["k"].shape
    return packing.indices.get("cu_seqlens_k", torch.arange(batch + 1) * keys)


def _pack_queries(packing: Packing) -> None:
    if "cu_seqlens_q" not in packing.indices:
        batch, _, queries, _ = packing.call.inputs["q"].shape
        packing.indices["cu_seqlens_q"] = torch.arange(batch + 1) * queries
        packing.sources |= dict.fromkeys(QUERY_SIDE, torch.arange(batch * queries)[None])


def _pack_keys(packing: Packing, signature: Signature) -> None:
    indices = packing.indices
    if "block_table" in packing.call.inputs:
        indices["cu_seqlens_k"] = _offsets(indices["seqused_k"])
        return
    offsets = _key_offsets(packing)
    if "seqused_k" in indices and not signature.gives("seqused_k"):
        lengths = indices.pop("seqused_k")
        used = [
            start + torch.arange(int(n)) for start, n in zip(offsets[:-1], lengths, strict=True)
        ]
        packing.sources |= dict.fromkeys(KEY_SIDE, torch.cat(used)[None])
        offsets = _offsets(lengths)
    elif "cu_seqlens_k" not in indices:
        packing.sources |= dict.fromkeys(KEY_SIDE, torch.arange(int(offsets[-1]))[None])
    indices["cu_seqlens_k"] = offsets
    if signature.requires("seqused_k"):
        indices.setdefault("seqused_k", offsets.diff())


def _cache_keys(packing: Packing) -> None:
    offsets = _key_offsets(packing)
    lengths = packing.indices.setdefault("seqused_k", offsets.diff())
    was_packed = packing.indices.pop("cu_seqlens_k", None) is not None
    if was_packed and "block_table" not in packing.call.inputs:
        row = torch.arange(max(int(lengths.max()), 1))
        sources = torch.where(row < lengths[:, None], offsets[:-1, None] + row, NO_ROW)
        packing.sources |= dict.fromkeys(KEY_SIDE, sources)


def choose_packing(call: Call, signature: Signature) -> Packing:
    names = call.values.keys() & INDICES
    packing = Packing(call, {name: call.values[name].long() for name in names})
    if signature.style_name == "varlen":
        _pack_queries(packing)
        _pack_keys(packing, signature)
    elif signature.style_name == "kvcache":
        if signature.requires("cu_seqlens_q") and not call.options["append"]:
            _pack_queries(packing)
        _cache_keys(packing)
    return packing
