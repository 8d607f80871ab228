"""Calls a function for `attncheck run`, in a process that the function is free to bring down.

gate/subjects/python/function_worker.cpp starts this with the file, the name and the device.
"""

import functools
import importlib.machinery
import importlib.util
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from attncheck import _core, _raising
from attncheck._subject import make_subject

SOCKET = 3  # kWorkerSocket of support/process.hpp
LENGTH_BYTES = 8


class Gate:
    """The other end of support/channel.hpp."""

    def __init__(self) -> None:
        connection = socket.socket(fileno=SOCKET)
        connection.set_inheritable(False)
        self._stream = connection.makefile("rwb")

    def send(self, *texts: str | bytes) -> None:
        sys.stdout.flush()  # the gate may kill this process once it has the message
        for text in texts:
            data = text.encode(errors="replace") if isinstance(text, str) else text
            self._stream.write(len(data).to_bytes(LENGTH_BYTES, sys.byteorder) + data)
        self._stream.flush()

    def receive(self) -> bytes:
        """Empty if the gate has finished."""
        return self._stream.read(int.from_bytes(self._stream.read(LENGTH_BYTES), sys.byteorder))


def _what_is_missing(device: str) -> str:
    try:
        import torch
    except ImportError:
        return (
            f"a Python function is called on PyTorch tensors: {sys.executable} -m pip install torch"
        )
    torch.set_num_threads(1)  # there is a worker for each processor
    return (
        "no GPU is available to PyTorch"
        if device == "cuda" and not torch.cuda.is_available()
        else ""
    )


def _load(file: Path, name: str) -> Callable[..., Any]:
    """As `python file` would, except that the module is not __main__."""
    sys.path.insert(0, str(file.resolve().parent))
    loader = importlib.machinery.SourceFileLoader(file.stem, str(file))
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(file.stem, loader))
    module.__file__ = str(file.resolve())
    sys.modules.setdefault(file.stem, module)
    loader.exec_module(module)
    try:
        fn: Callable[..., Any] = functools.reduce(getattr, name.split("."), module)  # type: ignore[assignment]
    except AttributeError:
        raise _core.InputError(f"{file} does not define {name}") from None
    return fn


def main() -> None:
    _core.become_worker()
    file, name, device = sys.argv[1:]
    sys.argv = [file]
    gate = Gate()
    gate.send(missing := _what_is_missing(device))
    if missing:
        return
    try:
        caller, options = make_subject(
            _load(Path(file), name), {"device": device} if device else {}
        )
        gate.send("", _core.describe_function(options | {"name": name}))
    except _core.InputError as error:
        gate.send(str(error))
    except (Exception, SystemExit) as error:
        gate.send(f"cannot load {name} from {file}: {_raising.describe(error)}")
    else:
        while header := gate.receive():
            gate.send(*caller(header.decode(), gate.receive()))
