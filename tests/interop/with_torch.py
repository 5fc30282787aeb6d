#!/usr/bin/env python3
"""with_torch.py LIBKMAT kmat|torch: shares a process and a GPU with PyTorch.

The one that is named is loaded, and multiplies on the GPU, before the other is loaded. The process
ends with each retaining memory of the other.
"""

import ctypes as c
import fcntl
import importlib
import importlib.util
import subprocess
import sys

from binding import BF16, C64, C128, DL_CUDA, F16, F32, F64, I32, I64, SKIPPED, Kmat, Matrix, Queue

SIZE = 20
VALUES = [(7 * i % 23 - 11) / 8 for i in range(SIZE * SIZE)]
GPU = (DL_CUDA, 0)


def start_kmat():
    kmat = Kmat(sys.argv[1])
    kmat.device_select(b"0")
    host, a, product = Matrix(), Matrix(), Matrix()
    kmat.matrix_resize(host, SIZE, SIZE, 0)
    elements = (c.c_float * len(VALUES)).from_address(host.data)
    elements[:] = VALUES
    kmat.cu_matrix_assign_from_host(a, host, 0)
    kmat.cu_matrix_resize(product, SIZE, SIZE, 0)
    kmat.cu_matrix_add_mat_mat(product, 1.0, a, 0, a, 0, 0.0)
    kmat.cu_matrix_copy_to_host(product, host, 0)
    return kmat, list(elements)


def start_torch():
    torch = importlib.import_module("torch")
    if not torch.cuda.is_available():
        sys.exit(SKIPPED)
    a = torch.tensor(VALUES, device="cuda").reshape(SIZE, SIZE)
    return torch, (a @ a).flatten().tolist()


def submit_slow_kmat_work(kmat):
    m = Matrix()
    kmat.cu_matrix_resize(m, 4096, 4096, 0)
    for _ in range(200):
        kmat.cu_matrix_add(m, 1.0)
    kmat.cu_matrix_free(m)


def submit_slow_torch_work(torch):
    t = torch.zeros(4096, 4096, device="cuda")
    for _ in range(200):
        t += 1


def test_kmat_computes_on_torch_memory(kmat, torch, versioned):
    parent = torch.zeros(SIZE, 2 * SIZE, device="cuda")
    submit_slow_torch_work(torch)
    parent += 2
    imported = kmat.import_tensor("cu_matrix", parent[:, :SIZE], versioned)
    assert imported.data == parent.data_ptr()
    submit_slow_kmat_work(kmat)
    kmat.cu_matrix_scale(imported, 3.0)
    kmat.cu_matrix_free(imported)
    assert parent.tolist() == [[6] * SIZE + [2] * SIZE] * SIZE


def test_torch_computes_on_kmat_memory(kmat, torch, versioned):
    m = Matrix()
    kmat.cu_matrix_resize(m, SIZE, SIZE, 0)
    submit_slow_kmat_work(kmat)
    kmat.cu_matrix_set(m, 2.0)
    shared = torch.from_dlpack(kmat.make_exporter("cu_matrix", m, GPU, versioned))
    assert shared.data_ptr() == m.data
    shared += 1
    torch.cuda.current_stream().synchronize()
    assert kmat.call_for_value(c.c_double, "cu_matrix_sum", m) == 3 * SIZE * SIZE

    # Both release the memory while PyTorch's product is still queued.
    kmat.cu_matrix_free(m)
    submit_slow_torch_work(torch)
    product = shared @ shared
    del shared
    kmat.cu_matrix_resize(m, SIZE, SIZE, 0)
    assert product.unique().tolist() == [9 * SIZE]
    kmat.cu_matrix_free(m)


def test_every_dtype_round_trips(kmat, torch):
    types = {F32: "float32", F64: "float64", C64: "complex64", C128: "complex128"}
    types |= {F16: "float16", BF16: "bfloat16"}
    for dtype, name in {**types, I32: "int32", I64: "int64"}.items():
        kind = "cu_vector" if dtype in types else "cu_array"
        before = torch.cuda.memory_allocated()
        imported = kmat.import_tensor(kind, torch.arange(9, device="cuda").to(getattr(torch, name)))
        assert imported.dtype == dtype
        back = torch.from_dlpack(kmat.make_exporter(kind, imported, GPU))
        getattr(kmat, kind + "_free")(imported)
        assert back.dtype == getattr(torch, name)
        assert back.tolist() == list(range(9))
        del back
        assert torch.cuda.memory_allocated() == before


def test_shared_stream_orders_both_libraries(kmat, torch):
    queue = Queue()
    kmat.cu_queue_adopt(queue, torch.cuda.current_stream().cuda_stream)
    kmat.cu_queue_select(queue)
    t = torch.ones(SIZE, SIZE, device="cuda", dtype=torch.float64)
    total = torch.zeros_like(t)
    m, sums = kmat.import_tensor("cu_matrix", t), kmat.import_tensor("cu_matrix", total)
    for _ in range(3):
        submit_slow_torch_work(torch)
        t += 1
        kmat.cu_matrix_add_mat_mat(sums, 1.0, m, 0, m, 0, 1.0)
        submit_slow_kmat_work(kmat)
        kmat.cu_matrix_scale(m, 2.0)
    assert t.unique().tolist() == [22]
    assert total.unique().tolist() == [SIZE * (2**2 + 5**2 + 11**2)]
    kmat.cu_matrix_free(m)
    kmat.cu_matrix_free(sums)
    kmat.cu_queue_free(queue)


def test_torch_can_allocate_most_gpu_memory(kmat, torch):
    total = torch.cuda.mem_get_info()[1]
    large_tensor = torch.empty(total * 9 // 10, dtype=torch.uint8, device="cuda")
    large_tensor[-1] = 1
    submit_slow_kmat_work(kmat)
    kmat.device_synchronize()
    del large_tensor
    torch.cuda.empty_cache()


def has_gpu():
    """Queries in another process, so that nothing is loaded here."""
    script = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).km_device_count() == 0)"
    return subprocess.run([sys.executable, "-c", script, sys.argv[1]], check=False).returncode == 0


def main():
    if not importlib.util.find_spec("torch") or not has_gpu():
        sys.exit(SKIPPED)
    if sys.argv[2] == "kmat":
        (kmat, actual), (torch, expected) = start_kmat(), start_torch()
    else:
        (torch, expected), (kmat, actual) = start_torch(), start_kmat()
    assert actual == expected  # Eighths this small multiply and add exactly.
    assert actual[0] == sum(VALUES[k] * VALUES[k * SIZE] for k in range(SIZE))

    for stream in torch.cuda.default_stream(), torch.cuda.Stream():
        with torch.cuda.stream(stream):
            for versioned in {False, torch.__version__ >= "2.9"}:
                test_kmat_computes_on_torch_memory(kmat, torch, versioned)
                test_torch_computes_on_kmat_memory(kmat, torch, versioned)
            test_shared_stream_orders_both_libraries(kmat, torch)
    test_every_dtype_round_trips(kmat, torch)
    with open(__file__) as lock_file:  # Both load orders may be running at once.
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        test_torch_can_allocate_most_gpu_memory(kmat, torch)
    kmat.error()

    m = Matrix()
    kmat.cu_matrix_resize(m, SIZE, SIZE, 0)
    exported = torch.from_dlpack(kmat.make_exporter("cu_matrix", m, GPU))
    return exported, kmat.import_tensor("cu_matrix", exported + 1)


live_objects = main()
