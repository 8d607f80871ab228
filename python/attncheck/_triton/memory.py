"""Lends the memory of tensors to an emulated device, so that nothing is copied."""

import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from attncheck import _core

WORD_BYTES = 4


@dataclass
class Span:
    """Bytes of the host's memory, and the arguments that lie in them."""

    begin: int
    end: int
    names: list[str] = field(default_factory=list, compare=False)


class Loan(NamedTuple):
    span: Span
    address: int
    release: Any  # a weakref.finalize


def _span_of_storage(storage: torch.UntypedStorage) -> Span:
    return Span(storage.data_ptr(), storage.data_ptr() + storage.nbytes())


def _span_of(x: torch.Tensor, swaps_words: bool) -> Span:
    last = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    begin, end = x.data_ptr(), x.data_ptr() + (last + 1) * x.element_size()
    # Before Hopper, an atomic on a bf16 swaps the whole word around it, and keeps the other half.
    unit = WORD_BYTES if swaps_words and x.dtype == torch.bfloat16 else 1
    return Span(begin - begin % unit, end + -end % unit)


def _merged_spans(tensors: dict[str, torch.Tensor], swaps_words: bool) -> list[Span]:
    """Tensors that overlap share one, so that the sanitizer sees races between them."""
    spans: list[Span] = []
    own = {name: _span_of(x, swaps_words) for name, x in tensors.items()}
    for name, span in sorted(own.items(), key=lambda item: item[1].begin):
        if not spans or span.begin >= spans[-1].end:
            spans.append(span)
        spans[-1].end = max(spans[-1].end, span.end)
        spans[-1].names.append(name)
    return spans


class Memory:
    """Its callers turn PyTorch's function modes off, so that data_ptr() is the host's address."""

    def __init__(self, device: _core.Device) -> None:
        self._device = device
        self._loans: weakref.WeakKeyDictionary[Any, Loan] = weakref.WeakKeyDictionary()

    def address_of(self, tensor: torch.Tensor) -> int:
        """An address that lasts as long as the storage, for a table of pointers."""
        if tensor.numel() == 0:
            return 0
        storage = tensor.untyped_storage()
        self._recall_if_moved(storage)
        if storage not in self._loans:
            span = _span_of_storage(storage)
            address = self._device.borrow(span.begin, span.end - span.begin)
            release = weakref.finalize(storage, self._device.release, address)
            self._loans[storage] = Loan(span, address, release)
        loan = self._loans[storage]
        return loan.address + int(tensor.data_ptr()) - loan.span.begin

    @contextmanager
    def lend(self, tensors: dict[str, torch.Tensor], swaps_words: bool) -> Iterator[dict[str, int]]:
        """The addresses of a launch's arguments. A view has its own first and last byte."""
        for storage in list(self._loans):
            self._recall_if_moved(storage)
        filled = {name: x for name, x in tensors.items() if x.numel() > 0}
        for name, x in filled.items():
            if x.device.type != "cpu" or x.untyped_storage().nbytes() == 0:
                raise _core.InputError(f"the argument {name} is not in the emulator's memory")

        addresses = dict.fromkeys(tensors, 0)
        with ExitStack() as stack:
            for span in _merged_spans(filled, swaps_words):
                first = filled[span.names[0]]
                if span == _span_of_storage(first.untyped_storage()):
                    address = self.address_of(first)
                    stack.callback(self._device.name, address, "")
                else:
                    address = self._device.borrow(span.begin, span.end - span.begin)
                    stack.callback(self._device.release, address)
                self._device.name(address, " and ".join(span.names))
                for name in span.names:
                    addresses[name] = address + filled[name].data_ptr() - span.begin
            yield addresses

    def _recall_if_moved(self, storage: torch.UntypedStorage) -> None:
        """resize_() frees the bytes that were lent, though the storage lives on."""
        loan = self._loans.get(storage)
        if loan and loan.span != _span_of_storage(storage):
            self._loans.pop(storage).release()
