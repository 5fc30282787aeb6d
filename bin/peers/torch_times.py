"""Times PyTorch, by kmat-bench's method, on the rows of `kmat-bench --list` that it has.

Reads the list on stdin. Prints op, rows, cols and microseconds, for `kmat-bench --against`. Some
rows are timed a second time, compiled, as a graph or on transposed copies, and --against takes the
faster.
"""

import argparse
import functools
import statistics
import sys
import time
from collections.abc import Iterator

import torch
from pytorch import others
from pytorch.dense import find_call
from pytorch.operands import make_operands
from pytorch.others import Call

BATCH_COUNT = 5
MAX_CALLS_PER_BATCH = 2000


def list_catalog_variants(fields: list[str]) -> Iterator[tuple[str, Call]]:
    operation, scalars, labels, *operands = fields
    if call := find_call(operation):
        p = [float(scalar) for scalar in scalars.split()]
        yield "", functools.partial(call, p, *make_operands(operands, int(labels)))


def measure_call_seconds(call: Call, synchronize: Call, batch_seconds: float) -> float:
    def time_batch(calls: int) -> float:
        synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        synchronize()
        return (time.perf_counter() - start) / calls

    time_batch(2)
    calls = max(1, min(MAX_CALLS_PER_BATCH, int(batch_seconds / time_batch(1))))
    return statistics.median(time_batch(calls) for _ in range(BATCH_COUNT))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--dtype", choices=["f32", "f64"], default="f32")
    parser.add_argument("--batch", type=float, default=4, metavar="MILLISECONDS")
    parser.add_argument(
        "--no-compile", action="store_true", help="skip torch.compile, which takes seconds a row"
    )
    options = parser.parse_args()
    gpu = options.device == "gpu"
    if gpu and not torch.cuda.is_available():
        parser.error("this PyTorch finds no GPU")

    torch.set_float32_matmul_precision("highest")
    torch.set_grad_enabled(False)

    synchronize = torch.cuda.synchronize if gpu else torch.cpu.synchronize
    compiles = gpu and not options.no_compile
    for line in sys.stdin:
        try:
            label, rows, cols, *fields = line.rstrip("\n").split("\t")
            shape = int(rows), int(cols)
        except ValueError:
            parser.error(f"expected a line of kmat-bench --list, not {line[:80]!r}")
        name = label.removesuffix("-f64")
        uses_f64 = options.dtype == "f64" or name != label
        torch.set_default_dtype(torch.float64 if uses_f64 else torch.float32)
        variants = (
            list_catalog_variants(fields)
            if fields
            else others.list_variants(name, *shape, gpu=gpu, compiles=compiles)
        )
        # Only for making operands: a default device adds microseconds to every call.
        with torch.device("cuda" if gpu else "cpu"):
            calls = list(variants)
        for suffix, call in calls:
            microseconds = 1e6 * measure_call_seconds(call, synchronize, options.batch / 1000)
            print(label + suffix, rows, cols, f"{microseconds:.3f}", sep="\t", flush=True)


if __name__ == "__main__":
    main()
