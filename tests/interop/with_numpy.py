#!/usr/bin/env python3
"""with_numpy.py LIBKMAT: exchanges host memory with NumPy through DLPack."""

import sys
import weakref

from binding import C64, C128, F32, F64, I32, I64, SKIPPED, Kmat, KmatError, Matrix

try:
    import numpy as np
except ImportError:
    sys.exit(SKIPPED)

NUMBERS = {F32: np.float32, F64: np.float64, C64: np.complex64, C128: np.complex128}
INTEGERS = {I32: np.int32, I64: np.int64}


def check_round_trip(kmat, kind, dtype, make, versioned):
    """NumPy's memory goes to kmat and back, and lasts as long as either needs it."""
    original = make()
    expected, address, alive = original.copy(), original.ctypes.data, weakref.ref(original)
    imported = kmat.import_tensor(kind, original, versioned)
    del original
    assert alive() is not None
    assert (imported.data, imported.dtype) == (address, dtype)
    back = np.from_dlpack(kmat.make_exporter(kind, imported, versioned=versioned))
    getattr(kmat, kind + "_free")(imported)
    assert alive() is not None
    assert (back.ctypes.data, back.dtype) == (address, expected.dtype)
    assert np.array_equal(back, expected)
    del back
    assert alive() is None


def test_every_dtype(kmat, prefix, versioned):
    for dtype, number in NUMBERS.items():
        parent = np.arange(48).astype(number).reshape(6, 8)
        check_round_trip(kmat, prefix + "matrix", dtype, lambda w=parent: w[1::2, 2:7], versioned)
        check_round_trip(kmat, prefix + "vector", dtype, lambda w=parent: w[3], versioned)
    for dtype, integer in INTEGERS.items():
        check_round_trip(kmat, prefix + "array", dtype, np.arange(9, dtype=integer).copy, versioned)


def test_writes_are_shared(kmat, versioned):
    array = np.ones((4, 6), np.float32)
    imported = kmat.import_tensor("matrix", array[:, 1:4], versioned)
    kmat.matrix_scale(imported, 3.0)
    kmat.matrix_free(imported)
    assert array.tolist() == [[1, 3, 3, 3, 1, 1]] * 4

    matrix = Matrix()
    kmat.matrix_resize(matrix, 2, 3, 0)
    shared = np.from_dlpack(kmat.make_exporter("matrix", matrix, versioned=versioned))
    kmat.matrix_add(matrix, 2.0)
    if versioned:  # NumPy makes the older tensors read-only.
        shared += 1
    kmat.matrix_resize(matrix, 3, 2, 0)
    assert shared.tolist() == [[2 + versioned] * 3] * 2
    kmat.matrix_free(matrix)


def test_numpy_keeps_rejected_tensors(kmat, versioned):
    parent = np.ones((4, 6), np.float32)
    factories = [
        parent.transpose,
        lambda: parent[::-1],
        lambda: parent.astype(np.int16),
        parent.ravel,
    ]
    if versioned:
        factories.append(lambda: np.broadcast_to(parent, parent.shape))
    for make in factories:
        array = make()
        alive = weakref.ref(array)
        try:
            kmat.import_tensor("matrix", array, versioned)
        except KmatError:
            del array
        assert alive() is None


def main():
    kmat = Kmat(sys.argv[1])
    kmat.device_select(b"cpu")
    has_versions = np.lib.NumpyVersion(np.__version__) >= "2.1.0"
    for versioned in (False, True)[: 1 + has_versions]:
        test_every_dtype(kmat, "", versioned)
        test_every_dtype(kmat, "cu_", versioned)
        test_writes_are_shared(kmat, versioned)
        test_numpy_keeps_rejected_tensors(kmat, versioned)
    kmat.error()


main()
