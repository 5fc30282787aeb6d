"""kmat through ctypes: as much as the tests need, with Python's side of the DLPack protocol."""

import ctypes as c

F32, F64, I32, I64, C64, C128, F16, BF16 = range(8)
DL_CPU, DL_CUDA = 1, 2
SKIPPED = 77

TAIL = [("dtype", c.c_int), ("memory", c.c_uint64 * 2)]


class Matrix(c.Structure):
    _fields_ = [("data", c.c_void_p), *((n, c.c_int64) for n in ("rows", "cols", "stride")), *TAIL]


class Vector(c.Structure):
    """Also an array."""

    _fields_ = [("data", c.c_void_p), ("dim", c.c_int64), *TAIL]


class Queue(c.Structure):
    _fields_ = [("private", c.c_uint64 * 2)]


class KmatError(Exception):
    pass


def convert_argument(value):
    if isinstance(value, c.Structure):
        return c.byref(value)
    if isinstance(value, float):
        return c.c_double(value)
    return c.c_int64(value) if isinstance(value, int) else value


def bind_python_api(name, result, *arguments):
    return c.PYFUNCTYPE(result, *arguments)((name, c.pythonapi))


new_capsule = bind_python_api("PyCapsule_New", c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)
capsule_pointer = bind_python_api("PyCapsule_GetPointer", c.c_void_p, c.py_object, c.c_char_p)
rename_capsule = bind_python_api("PyCapsule_SetName", c.c_int, c.py_object, c.c_char_p)

# Indexed by whether the tensor is versioned. A capsule keeps a pointer to its name.
SUFFIX = ("", "_versioned")
UNUSED_NAMES = (b"dltensor", b"dltensor_versioned")
USED_NAMES = (b"used_dltensor", b"used_dltensor_versioned")


class Kmat:
    """kmat.matrix_scale(m, 2.0) calls km_matrix_scale, and raises if that fails."""

    def __init__(self, path):
        self.library = c.CDLL(path)
        self.library.km_error_message.restype = c.c_char_p

    def call_for_value(self, result, name, *arguments):
        function = self.library["km_" + name]
        function.restype = result
        return function(*map(convert_argument, arguments))

    def call(self, name, *arguments):
        if self.call_for_value(c.c_int, name, *arguments):
            raise KmatError(self.library.km_error_message().decode())

    def __getattr__(self, name):
        if name.endswith("_free"):
            return lambda x: self.call_for_value(None, name, x)
        return lambda *arguments: self.call(name, *arguments)

    def import_tensor(self, kind, producer, versioned=False):
        """A new object of a kind such as "cu_matrix", on the producer's memory."""
        options = {"max_version": (1, 0)} if versioned else {}
        if producer.__dlpack_device__()[0] == DL_CUDA:
            options["stream"] = self.call_for_value(c.c_void_p, "cu_stream")
        capsule = producer.__dlpack__(**options)
        result = Matrix() if kind.endswith("matrix") else Vector()
        tensor = capsule_pointer(capsule, UNUSED_NAMES[versioned])
        self.call(f"{kind}_from_dlpack{SUFFIX[versioned]}", result, tensor)
        rename_capsule(capsule, USED_NAMES[versioned])
        return result

    def make_exporter(self, kind, source, device=(DL_CPU, 0), versioned=True):
        """An argument for another library's from_dlpack."""
        return Exporter(self, kind, source, device, versioned)


class Exporter:
    def __init__(self, kmat, kind, source, device, versioned):
        self.kmat, self.kind, self.source = kmat, kind, source
        self.device, self.versioned = device, versioned

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream=None, max_version=None, **_):
        versioned = self.versioned and max_version is not None
        streams = [stream] if self.kind.startswith("cu_") else []
        tensor = c.c_void_p()
        name = f"{self.kind}_to_dlpack{SUFFIX[versioned]}"
        self.kmat.call(name, self.source, *streams, c.byref(tensor))
        return new_capsule(tensor, UNUSED_NAMES[versioned], None)
