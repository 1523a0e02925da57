"""The stand-in runtime through ctypes, for traced Python programs. It is loaded RTLD_LOCAL, as frameworks load theirs."""

import ctypes


class Kernel(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p)] + [
        (name, ctypes.c_int32) for name in ("microseconds", "fault", "pointers", "module")
    ]
    _fields_ += [("page", ctypes.c_uint64), ("access", ctypes.c_uint32), ("rest", ctypes.c_uint32 * 17)]

    def __init__(self, *fields):
        super().__init__(*fields, access=2**32 - 1)


class Dim3(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint) for name in "xyz"]


EMPTY = Kernel(b"_Z5emptyv")
SPIN = Kernel(b"_Z4spinv", 50_000)
FAULT = Kernel(b"_Z5faultv", 1_000, 700)

runtime = ctypes.CDLL("libcudart.so")


def launch(kernel, stream=None):
    return runtime.cudaLaunchKernel(
        ctypes.byref(kernel), Dim3(2, 1, 1), Dim3(256, 1, 1), None, ctypes.c_size_t(0), stream
    )
