"""The rows that are not in the catalog. Each function makes operands and returns the call."""

import functools
import re
from collections.abc import Callable, Iterator

import torch

from .complex_rows import make_complex_call

Call = Callable[[], object]
Shape = tuple[int, ...]


def make_transfer_call(rows: int, cols: int, *, upload: bool) -> Call:
    device = torch.randn(rows, cols)
    host = device.to("cpu", copy=True)
    return (lambda: device.copy_(host)) if upload else (lambda: host.copy_(device))


def make_product_call(m: int, n: int, k: int, transposes: str) -> Call:
    a = torch.randn(k, m).T if transposes[0] == "T" else torch.randn(m, k)
    b = torch.randn(n, k).T if transposes[1] == "T" else torch.randn(k, n)
    out = torch.empty(m, n)
    return lambda: torch.mm(a, b, out=out)


def make_definite_matrix(size: int) -> torch.Tensor:
    root = torch.randn(size, size)
    return torch.addmm(torch.eye(size), root, root.T, beta=size)


# Each call, and whether its matrix is positive definite.
LINALG: dict[str, tuple[Callable[[torch.Tensor], object], bool]] = {
    "Linalg-Invert": (torch.linalg.inv, True),
    "Linalg-LogDet": (lambda m: torch.linalg.slogdet(m).logabsdet.item(), False),
    "Linalg-Svd": (lambda m: torch.linalg.svd(m, full_matrices=False), False),
    "Linalg-Eig-sp": (torch.linalg.eigh, True),
    "Linalg-Eig-general": (torch.linalg.eig, False),
    "Linalg-OrthogonalizeRows": (lambda m: torch.linalg.qr(m.T), False),
    "matrix_solve": (lambda m: torch.linalg.solve(m, m), True),
    "matrix_solve_tp": (lambda m: torch.linalg.solve_triangular(m, m, upper=False), True),
    "matrix_cond": (lambda m: torch.linalg.cond(m).item(), False),
    "matrix_sym_eig": (torch.linalg.eigh, True),
    "sp_matrix_max_abs_eig": (lambda m: torch.linalg.eigvalsh(m).abs().max().item(), True),
    "sp_matrix_is_pos_def": (lambda m: torch.linalg.cholesky_ex(m).info.item(), True),
}


def make_linalg_call(name: str, size: int) -> Call:
    operation, definite = LINALG[name]
    operand = make_definite_matrix(size) if definite else torch.randn(size, size)
    return functools.partial(operation, operand)


def make_factorisation_call(size: int, *, invert: bool) -> Call:
    definite = make_definite_matrix(size)
    if invert:
        return lambda: torch.linalg.cholesky(definite).cholesky_inverse()
    return lambda: torch.linalg.cholesky(definite)


def make_sparse_product_call(
    shape: Shape, entries: int, *, on_right: bool, trans: bool, copied: bool
) -> Call:
    """The sparse factor is put in the layout that suits the product before the timing starts."""
    m, n, k = shape
    outer = n if on_right else m
    rows, cols = (outer, k) if on_right == trans else (k, outer)
    span = cols // entries
    columns = span * torch.arange(entries) + torch.randint(span, (rows, entries))
    stored = torch.zeros(rows, cols).scatter_(1, columns, 1 + torch.rand(rows, entries))
    csr_matrix = (stored if on_right == trans else stored.T).contiguous().to_sparse_csr()
    csr_matrix = torch.sparse_csr_tensor(
        csr_matrix.crow_indices().int(),
        csr_matrix.col_indices().int(),
        csr_matrix.values(),
        csr_matrix.shape,
    )
    out = torch.zeros(m, n)
    dense, result = (torch.randn(m, k).T, out.T) if on_right else (torch.randn(k, n), out)
    if copied:
        contiguous_out = torch.zeros(n, m)
        return lambda: result.copy_(contiguous_out.addmm_(csr_matrix, dense.contiguous(), beta=0))
    return lambda: torch.addmm(result, csr_matrix, dense, beta=0, out=result)


def make_fft_call(name: str, rows: int, cols: int) -> Call:
    x = torch.randn(rows, cols)
    pairs = torch.view_as_complex(x.view(rows, cols // 2, 2))

    def in_kaldi_layout() -> torch.Tensor:
        spectrum = torch.view_as_real(torch.fft.rfft(x)).view(rows, cols + 2)
        spectrum[:, 1] = spectrum[:, cols]
        return spectrum[:, :cols].contiguous()

    calls: dict[str, Call] = {
        "RealFft": in_kaldi_layout,
        "RealFft-unpacked": lambda: torch.fft.rfft(x),
        "ComplexFft": lambda: torch.fft.fft(pairs),
    }
    return calls[name]


def make_lstm_call(rows: int, cells: int, *, compiled: bool) -> Call:
    inputs, peepholes = torch.randn(rows, 5 * cells), torch.randn(3, cells)

    def run_layer() -> torch.Tensor:
        input_part, forget_part, cell_part, output_part, before = inputs.split(cells, 1)
        input_gate = (input_part + peepholes[0] * before).sigmoid()
        forget_gate = (forget_part + peepholes[1] * before).sigmoid()
        cell = forget_gate * before + input_gate * cell_part.tanh()
        output_gate = (output_part + peepholes[2] * cell).sigmoid()
        return torch.cat((cell, output_gate * cell.tanh()), 1)

    return torch.compile(run_layer, dynamic=False) if compiled else run_layer


def make_fused_layer_call(rows: int, cols: int, *, compiled: bool) -> Call:
    x, residual = torch.randn(rows, cols), torch.randn(rows, cols)
    bias, scale, shift = torch.randn(cols), torch.randn(cols), torch.randn(cols)

    def run_layer() -> torch.Tensor:
        return (x + bias).relu() * scale + shift + residual

    return torch.compile(run_layer, dynamic=False) if compiled else run_layer


def make_tdnnf_call(frames: int, *, as_graph: bool) -> Call:
    """Twelve factorised time-delay layers with a bypass, then a factorised log-softmax output."""
    layer_count, width, bottleneck, prefinal, outputs = 12, 1536, 160, 256, 6024
    features = torch.randn(frames + 2 * layer_count, width)
    layers = [
        (
            (0.015 * torch.randn(bottleneck, 2 * width)).T.split(width),
            (0.04 * torch.randn(width, 2 * bottleneck)).T.split(bottleneck),
        )
        for _ in range(layer_count)
    ]
    bias, scale, shift = torch.randn(width), torch.ones(width), torch.zeros(width)
    to_prefinal = (0.02 * torch.randn(prefinal, width)).T
    to_output, output_bias = (0.05 * torch.randn(outputs, prefinal)).T, torch.zeros(outputs)

    def forward() -> torch.Tensor:
        x = features
        for (narrow_now, narrow_next), (widen_now, widen_next) in layers:
            narrow = x[:-1].mm(narrow_now).addmm_(x[1:], narrow_next)
            wide = bias.addmm(narrow[:-1], widen_now).addmm_(narrow[1:], widen_next)
            x = shift.addcmul(wide.relu_(), scale).add_(x[1:-1], alpha=0.66)
        return output_bias.addmm(x.mm(to_prefinal), to_output).log_softmax(1)

    if not as_graph:
        return forward
    forward()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        forward()

    # A graph does not own its inputs; the default argument keeps them alive.
    def replay(_inputs: Call = forward) -> None:
        graph.replay()

    return replay


COMPILABLE = {"ComputeLstmNonlinearity": make_lstm_call, "UserKernel-fused": make_fused_layer_call}


def list_variants(
    name: str, rows: int, cols: int, *, gpu: bool, compiles: bool
) -> Iterator[tuple[str, Call]]:
    """Yields (name suffix, call) for each implementation of a row."""
    if name in ("upload", "download"):
        yield "", make_transfer_call(rows, cols, upload=name == "upload")
    elif found := re.fullmatch(r"AddMatMat-([NT]{2})-k(\d+)", name):
        yield "", make_product_call(rows, cols, int(found[2]), found[1])
    elif found := re.fullmatch(r"Add(SmatMat|MatSmat)-([NT])-k(\d+)-e(\d+)", name):
        on_right, shape = found[1] == "MatSmat", (rows, cols, int(found[3]))
        prepare = functools.partial(
            make_sparse_product_call, shape, int(found[4]), on_right=on_right, trans=found[2] == "T"
        )
        yield "", prepare(copied=False)
        if on_right:
            yield "-copied", prepare(copied=True)
    elif name in ("Cholesky", "SymInvertPosDef"):
        yield "", make_factorisation_call(rows, invert=name != "Cholesky")
    elif name in LINALG:
        yield "", make_linalg_call(name, rows)
    elif name in ("RealFft", "RealFft-unpacked", "ComplexFft"):
        yield "", make_fft_call(name, rows, cols)
    elif name.startswith("Complex-"):
        yield "", make_complex_call(name.removeprefix("Complex-"), rows, cols)
    elif name in COMPILABLE:
        yield "", COMPILABLE[name](rows, cols, compiled=False)
        if compiles:
            yield "-compiled", COMPILABLE[name](rows, cols, compiled=True)
    elif name == "tdnnf-forward":
        yield "", make_tdnnf_call(rows, as_graph=False)
        if gpu:
            yield "-graph", make_tdnnf_call(rows, as_graph=True)
