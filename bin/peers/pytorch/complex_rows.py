"""The rows named Complex-*."""

from collections.abc import Callable

import torch


def make_normal_tensor(*shape: int) -> torch.Tensor:
    return torch.view_as_complex(torch.randn(*shape, 2))


def make_complex_call(name: str, rows: int, cols: int) -> Callable[[], object]:
    out = make_normal_tensor(rows, cols)
    if name.startswith("gemm"):
        k = int(name.rpartition("k")[2])
        left, right = make_normal_tensor(rows, k), make_normal_tensor(cols, k).mH
        return lambda: torch.mm(left, right, out=out)

    a, b, real = (
        make_normal_tensor(rows, cols),
        make_normal_tensor(rows, cols),
        torch.empty(rows, cols),
    )
    x, y = make_normal_tensor(cols).fill_(1j), make_normal_tensor(rows).fill_(1j)
    transposed_out, transpose, adjoint = out.view(cols, rows), a.T, a.mH
    flat_a, flat_b = a.view(-1), b.view(-1)
    if name == "div":
        b.fill_(0.6 + 0.8j)
    calls: dict[str, Callable[[], object]] = {
        "scale": lambda: a.mul_(1j),
        "add": lambda: out.add_(a, alpha=1 + 1j),
        "mul": lambda: torch.mul(a, b, out=out),
        "div": lambda: a.div_(b),
        "mul_cols": lambda: a.mul_(x),
        "adjoint": lambda: transposed_out.copy_(adjoint),
        "sum": lambda: a.sum().item(),
        "dot": lambda: torch.vdot(flat_b, flat_a).item(),
        "row_sums": lambda: torch.sum(a, 1, out=y),
        "gemv": lambda: torch.mv(a, x, out=y),
        "gemv_t": lambda: torch.mv(transpose, y, out=x),
        "gemv_h": lambda: torch.mv(adjoint, y, out=x),
        "abs": lambda: torch.abs(a, out=real),
        "arg": lambda: torch.angle(a, out=real),
        "conj": lambda: torch.conj_physical(a, out=out),
    }
    if name in calls:
        return calls[name]
    function = getattr(torch, name)
    return lambda: function(a, out=out)
