"""Checks kmat-copy against Kaldi's own programs, and against NumPy, on seeded random data.

usage: peers.py BUILD

Needs NumPy, and Kaldi's copy-* programs on PATH.
"""

import io
import itertools
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

KMAT = Path(sys.argv[1]).resolve() / "bin/tools/kmat-copy"
rng = np.random.default_rng(5)
results: list[bool] = []


def run_command(data, *command):
    result = subprocess.run(command, input=data, capture_output=True, check=False)
    if result.returncode:
        sys.exit(f"{command}: {result.stderr.decode()}")
    return result.stdout


def check_equal(label, actual, expected):
    results.append(actual == expected and len(actual) > 0)
    if not results[-1]:
        print("FAILED", label)


def serialize_array(array):
    tag = {4: "F", 8: "D"}[array.itemsize] + {1: "V ", 2: "M "}[array.ndim]
    sizes = b"".join(struct.pack("<bi", 4, size) for size in array.shape)
    return b"\0B" + tag.encode() + sizes + array.tobytes()


def serialize_archive(arrays):
    return b"".join(b"k%d " % i + serialize_array(array) for i, array in enumerate(arrays))


def generate_edge_case_matrices():
    """Ties, constants, signed zeros, and ranges so narrow that anchors are equal."""
    for rows in (*range(1, 14), 31, 32, 33, 255, 256, 257, 1500):
        for cols in (1, 3, 13, 16, 40, 67):
            noise = rng.standard_normal((rows, cols))
            yield noise * 10.0 ** rng.uniform(-3, 3, cols)
            yield noise * 10.0 ** rng.uniform(-42, 36)
            yield np.round(noise * rng.choice([1, 100, 30000]))
            yield 1000 + noise * 10.0 ** rng.uniform(-5, 0)
            yield np.where(noise > 0.5, noise, noise * 0)
            yield np.full((rows, cols), rng.choice([0, -3.5, 1e20]))


def check_matrices():
    arrays = [m.astype("f4") for m in generate_edge_case_matrices()]
    uncompressed, pipe = serialize_archive(arrays), ("ark:-", "ark:-")
    check_equal(
        "binary",
        run_command(uncompressed, KMAT, *pipe),
        run_command(uncompressed, "copy-feats", *pipe),
    )
    for method in "1234567":
        expected = run_command(
            uncompressed, "copy-feats", "--compress=true", f"--compression-method={method}", *pipe
        )
        check_equal(
            f"encoding {method}",
            run_command(uncompressed, KMAT, "--compress", method, *pipe),
            expected,
        )
        check_equal(
            f"decoding {method}",
            run_command(expected, KMAT, *pipe),
            run_command(expected, "copy-feats", *pipe),
        )
    text = run_command(uncompressed, "copy-feats", "ark:-", "ark,t:-")
    check_equal(
        "seven digits", run_command(uncompressed, KMAT, "--digits=7", "ark:-", "ark,t:-"), text
    )
    check_equal(
        "reading text", run_command(text, KMAT, *pipe), run_command(text, "copy-feats", *pipe)
    )
    check_equal(
        "exact text",
        run_command(run_command(uncompressed, KMAT, "ark:-", "ark,t:-"), "copy-feats", *pipe),
        uncompressed,
    )
    for option in ("--precision=double", "--form=htk"):
        options = ["--htk-in=true"] if "htk" in option else []
        check_equal(
            option,
            run_command(
                run_command(uncompressed, KMAT, option, *pipe), "copy-feats", *options, *pipe
            ),
            uncompressed,
        )

    with tempfile.TemporaryDirectory() as directory:
        a, s = Path(directory, "a"), Path(directory, "s")
        files = []
        for program in (KMAT, "copy-feats"):
            run_command(uncompressed, program, "ark:-", f"ark,scp:{a},{s}")
            files.append(a.read_bytes() + s.read_bytes())
        check_equal("ark,scp", files[0], files[1])
        for file_format, suffix in (("htk", "fea"), ("sphinx", "mfc")):
            matrix = arrays[-6]
            run_command(
                serialize_archive([matrix]),
                f"copy-feats-to-{file_format}",
                f"--output-dir={directory}",
                f"--output-ext={suffix}",
                "ark:-",
            )
            check_equal(
                file_format,
                run_command(serialize_array(matrix), KMAT, f"--form={file_format}", "-", "-"),
                Path(directory, f"k0.{suffix}").read_bytes(),
            )


def check_other_kinds():
    sizes = (0, 1, 2, 50, 3000)
    integers = [" ".join(map(str, rng.integers(-(2**31), 2**31, n))) for n in sizes]
    frames = [" ".join(f"[ {t} {rng.random()} 7 -1e-9 ] [ ]" for t in range(n)) for n in sizes]
    tables = {
        "vector": (
            "copy-vector",
            serialize_archive(rng.standard_normal(n).astype("f4") for n in sizes),
        ),
        "int-vector": (
            "copy-int-vector",
            "".join(f"k{i} {x}\n" for i, x in enumerate(integers)).encode(),
        ),
        "posterior": ("copy-post", "".join(f"k{i} {x}\n" for i, x in enumerate(frames)).encode()),
    }
    for kind, (program, data) in tables.items():
        binary = run_command(data, program, "ark:-", "ark:-")
        for source, out in itertools.product((data, binary), ("ark:-", "ark,t:-")):
            actual = run_command(source, KMAT, "--digits=7", "--type", kind, "ark:-", out)
            check_equal(f"{kind} {out}", actual, run_command(source, program, "ark:-", out))
        exact = run_command(binary, KMAT, "--type", kind, "ark:-", "ark,t:-")
        check_equal(f"{kind} exact text", run_command(exact, program, "ark:-", "ark:-"), binary)
    listed = f"[ {integers[3]} ]".encode()
    check_equal(
        "list",
        run_command(listed, KMAT, "--type=int-vector", "-", "-"),
        run_command(listed, "copy-int-vector", "-", "-"),
    )


def serialize_npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def check_numpy():
    shapes = ((0,), (7,), (0, 40), (1, 1), (5, 3), (700, 129))
    for shape, code, order, major in itertools.product(
        shapes, ("<f4", ">f4", "<f8", ">f8", "<c8", ">c8", "<c16", ">c16"), "CF", (1, 2, 3)
    ):
        imaginary = 1j * rng.standard_normal(shape) if "c" in code else 0
        array = (rng.standard_normal(shape) + imaginary).astype(code, order=order)
        kind = "matrix" if array.ndim == 2 else "vector"
        actual = run_command(
            serialize_npy(array, (major, 0)), KMAT, "--type", kind, "--form=npy", "-", "-"
        )
        check_equal(
            f"{shape} {code} {order}",
            actual,
            serialize_npy(array.astype("<" + code[1:], order="C")),
        )
        results[-1] &= np.array_equal(np.load(io.BytesIO(actual)), array)
    for code in ("i1", "u1", ">i2", "<u2", ">i4", "<u4", "<i8", ">i8", "<u8"):
        max_value = min(np.iinfo(code).max, 2**63 - 1)
        array = rng.integers(np.iinfo(code).min, max_value, 50, endpoint=True).astype(code)
        check_equal(
            code,
            run_command(serialize_npy(array), KMAT, "--type=int-vector", "--form=npy", "-", "-"),
            serialize_npy(array.astype("<i4" if max_value < 2**31 else "<i8")),
        )


check_matrices()
check_other_kinds()
check_numpy()
print(f"{sum(results)} of {len(results)} checks passed")
sys.exit(not all(results))
