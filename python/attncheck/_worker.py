"""Calls a function for `attncheck run`, in a process that the function is free to bring down.

gate/subjects/python/function_worker.cpp starts this with the file, the name, the device and the
architecture. The last two may be empty.
"""

import functools
import gc
import importlib.machinery
import importlib.util
import os
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NoReturn

from attncheck import _core, _raising, _triton
from attncheck._options import declared_for
from attncheck._subject import make_subject

SOCKET = 3  # kWorkerSocket of support/process.hpp
LENGTH_BYTES = 8
AGAIN = ", again"  # ends the device of a worker that has greeted the gate already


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


def _is_foreign(module: str) -> bool:
    """Triton and PyTorch have kernels of their own."""
    return module.partition(".")[0] not in ("triton", "torch")


def _has_triton_kernels() -> bool:
    jit = sys.modules.get("triton.runtime.jit")
    kernels = (x for x in gc.get_objects() if jit and issubclass(type(x), jit.JITFunction))
    # With no driver, vLLM and others put a stand-in for the language, and define no kernel.
    languages = (
        getattr(module, "__dict__", {}).get("tl")
        for name, module in list(sys.modules.items())
        if _is_foreign(name)
    )
    return any(_is_foreign(x.fn.__module__) for x in kernels) or any(
        getattr(x, "__name__", None) == "triton.language" for x in languages
    )


def _start_again(device: str, arch: str) -> NoReturn:
    """In the emulator from the start, since a module may ask for the device as it is imported."""
    os.set_inheritable(SOCKET, True)
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:-2], device + AGAIN, arch])


def _open(file: Path, name: str, device: str, arch: str, stack: ExitStack) -> tuple[Any, Any]:
    """A function with no Triton kernels gets plain tensors on the CPU, unless --arch was given."""
    import torch

    if arch:
        stack.enter_context(_triton.emulate(arch))
        caller, options = make_subject(_load(file, name), {"device": "emulator", "arch": arch})
        if device == AGAIN:  # the user left the choice open
            options["caveats"].append("The emulator was chosen, because PyTorch finds no GPU.")
        return caller, options
    has_no_gpu = device == "emulator" or not (device or torch.cuda.is_available())
    may_emulate = has_no_gpu and importlib.util.find_spec("triton") is not None
    try:
        fn = _load(file, name)
    except Exception:
        if may_emulate:
            _start_again(device, _triton.DEFAULT_ARCHITECTURE)
        raise
    declared = declared_for(fn)
    is_left_open = device or declared.get("device") in (None, "cuda")
    if may_emulate and is_left_open and _has_triton_kernels():
        _start_again(device, declared.get("arch") or _triton.DEFAULT_ARCHITECTURE)
    given = {"device": "cuda" if device == "cuda" else "cpu", "arch": None}
    return make_subject(fn, given if device else {})


def main() -> None:
    _core.become_worker()
    file, name, device, arch = sys.argv[1:]
    sys.argv = [file]
    gate = Gate()
    missing = _what_is_missing(device)
    if not device.endswith(AGAIN):
        gate.send(missing)
    if missing:
        return
    with ExitStack() as stack:
        try:
            caller, options = _open(Path(file), name, device, arch, stack)
            gate.send("", _core.describe_function(options | {"name": name}))
        except _core.InputError as error:
            gate.send(str(error))
        except (Exception, SystemExit) as error:
            gate.send(f"cannot load {name} from {file}: {_raising.describe(error)}")
        else:
            while header := gate.receive():
                gate.send(*caller(header.decode(), gate.receive()))
