"""Runs forms through a CUDA runtime: NVIDIA's, or the emulator's stand-in."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_uint, c_void_p
from typing import Any

from differential.form import SLOT, THREADS, Form, module

BLOCK = 128
MEMORY_BYTES = THREADS * SLOT * 16
INFER_DIRECTION = 4  # cudaMemcpyDefault


class CudaError(RuntimeError):
    pass


class Dim3(ctypes.Structure):
    _fields_ = (("x", c_uint), ("y", c_uint), ("z", c_uint))


class Device:
    def __init__(self, runtime: str, emulated_arch: int = 0) -> None:
        self._runtime = ctypes.CDLL(runtime)
        self._runtime.cudaGetErrorString.restype = ctypes.c_char_p
        self.is_emulated = hasattr(self._runtime, "ptxemu_select")
        if emulated_arch and not self._runtime.ptxemu_select(b"sm_%d" % emulated_arch):
            raise CudaError(f"the emulator has no sm_{emulated_arch}")
        major, minor = c_int(), c_int()
        self._call("cudaDeviceGetAttribute", byref(major), 75, 0)
        self._call("cudaDeviceGetAttribute", byref(minor), 76, 0)
        self.arch = 10 * major.value + minor.value
        properties = ctypes.create_string_buffer(4096)  # its name comes first
        self._call("cudaGetDeviceProperties", properties, 0)
        self.name = properties.value.decode()
        self._memory = [c_void_p() for _ in range(3)]
        for pointer in self._memory:
            self._call("cudaMalloc", byref(pointer), c_size_t(MEMORY_BYTES))

    def _call(self, name: str, *arguments: Any) -> None:
        if error := getattr(self._runtime, name)(*arguments):
            raise CudaError(f"{name}: {self._runtime.cudaGetErrorString(error).decode()}")

    def load(self, text: str, count: int) -> list[c_void_p]:
        library = c_void_p()
        self._call(
            "cudaLibraryLoadData", byref(library), text.encode(), None, None, 0, None, None, 0
        )
        kernels = [c_void_p() for _ in range(count)]
        for n, kernel in enumerate(kernels):
            self._call("cudaLibraryGetKernel", byref(kernel), library, b"k%d" % n)
        return kernels

    def launch(self, kernel: c_void_p, operands: bytes, results: int) -> bytes:
        output = ctypes.create_string_buffer(THREADS * SLOT * results)
        given, taken, _ = self._memory
        self._call("cudaMemcpy", given, operands, c_size_t(len(operands)), INFER_DIRECTION)
        self._call("cudaMemset", taken, 0, c_size_t(len(output)))
        arguments = (c_void_p * 3)(*map(ctypes.addressof, self._memory))
        shape = Dim3(THREADS // BLOCK, 1, 1), Dim3(BLOCK, 1, 1)
        self._call("cudaLaunchKernel", kernel, *shape, arguments, c_size_t(0), None)
        self._call("cudaMemcpy", output, taken, c_size_t(len(output)), INFER_DIRECTION)
        return output.raw

    def run(self, batch: list[tuple[Form, bytes]]) -> list[bytes | str]:
        """Each form's results on its operands, or why there are none."""
        try:
            kernels = self.load(module([form for form, _ in batch], self.arch), len(batch))
            return [
                self.launch(kernel, operands, len(form.results))
                for kernel, (form, operands) in zip(kernels, batch, strict=True)
            ]
        except CudaError as error:
            if len(batch) == 1:
                return [str(error)]
        # One form that is refused must not cost the others.
        middle = len(batch) // 2
        return self.run(batch[:middle]) + self.run(batch[middle:])
