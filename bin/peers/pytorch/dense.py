"""What a PyTorch user would call for each operation of the catalog that PyTorch has.

A call takes the row's scalars, then its operands. One that serves matrices and vectors alike is
named without its type.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F

aten = torch.ops.aten
norm = torch.linalg.vector_norm


def apply_transpose(m: torch.Tensor, trans: float) -> torch.Tensor:
    return m.T if trans else m


def view_groups(wide: torch.Tensor, narrow: torch.Tensor) -> torch.Tensor:
    return wide.view(*narrow.shape, -1)


def scale_in_place(y: torch.Tensor, beta: float) -> torch.Tensor:
    return y if beta == 1 else y.mul_(beta)


def add(y: torch.Tensor, alpha: float, x: torch.Tensor, beta: float) -> torch.Tensor:
    if beta == 0:
        return torch.mul(x.expand_as(y), alpha, out=y)
    return scale_in_place(y, beta).add_(x, alpha=alpha)


def make_unary_call(function: Callable[..., object]) -> Callable[..., object]:
    return lambda p, y, x: function(x, out=y)


def splice(x: torch.Tensor, offsets: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    rows = (torch.arange(len(x), device=x.device)[:, None] + offsets).clamp_(0, len(x) - 1)
    return torch.index_select(x, 0, rows.view(-1), out=y.view(-1, x.shape[1]))


SAME_NAME = (
    "square ceil exp expm1 log log1p log10 sqrt sin cos tan asin acos atan sinh cosh tanh erf"
)

CALLS: dict[str, Callable[..., object]] = {
    # <kmat/copy.h> and <kmat/compare.h>
    "set_zero": lambda p, y: y.zero_(),
    "set": lambda p, y: y.fill_(p[0]),
    "set_sequence": lambda p, y: torch.linspace(p[0], y.numel(), y.numel(), out=y.view(-1)),
    "set_unit": lambda p, y: torch.eye(*y.shape, out=y),
    "set_zero_above_diag": lambda p, y: y.tril_(),
    "copy_from_mat": lambda p, y, x: y.copy_(apply_transpose(x, p[0])),
    "copy_from_vec": lambda p, y, x: y.copy_(x),
    "copy_rows_from_vec": lambda p, y, v: y.copy_(v.view(-1, y.shape[1])),
    "copy_cols_from_vec": lambda p, y, v: y.copy_(v.view(-1, len(y)).T),
    "copy_row_from_vec": lambda p, y, v: y[len(y) // 2].copy_(v),
    "copy_col_from_vec": lambda p, y, v: y[:, y.shape[1] // 2].copy_(v),
    "copy_diag_from_vec": lambda p, y, v: y.diagonal().copy_(v),
    "copy_rows_from_mat": lambda p, v, x: v.copy_(x.view(-1)),
    "copy_cols_from_mat": lambda p, v, x: v.view(-1, len(x)).copy_(x.T),
    "copy_row_from_mat": lambda p, v, x: v.copy_(x[len(x) // 2]),
    "copy_col_from_mat": lambda p, v, x: v.copy_(x[:, x.shape[1] // 2]),
    "copy_diag_from_mat": lambda p, v, x: v.copy_(x.diagonal()),
    "approx_equal": lambda p, a, b: (a.dist(b) <= p[0] * norm(a)).item(),
    "equal": lambda p, a, b: a.equal(b),
    "is_zero": lambda p, a: norm(a, torch.inf).item() <= p[0],
    # <kmat/elementwise.h> and <kmat/maths.h>
    "scale": lambda p, y: y.mul_(p[0]),
    "add": lambda p, y: y.add_(p[0]),
    "add_to_diag": lambda p, y: y.diagonal().add_(p[0]),
    "add_mat": lambda p, y, x: y.add_(apply_transpose(x, p[1]), alpha=p[0]),
    "add_vec": lambda p, y, x: add(y, p[0], x, p[1]),
    "add_vec2": lambda p, y, x: y.addcmul_(x, x, value=p[0]),
    "mul_elements": lambda p, y, x: y.mul_(x),
    "div_elements": lambda p, y, x: y.div_(x),
    "invert_elements": lambda p, y: y.reciprocal_(),
    "max_elements": lambda p, y, x: torch.maximum(y, x, out=y),
    "min_elements": lambda p, y, x: torch.minimum(y, x, out=y),
    "add_mat_mat_elements": lambda p, y, a, b: scale_in_place(y, p[1]).addcmul_(a, b, value=p[0]),
    "vector_add_vec_vec": lambda p, y, a, b: scale_in_place(y, p[1]).addcmul_(a, b, value=p[0]),
    "add_vec_div_vec": lambda p, y, a, b: scale_in_place(y, p[1]).addcdiv_(a, b, value=p[0]),
    "replace_value": lambda p, y: y.masked_fill_(y == p[0], p[1]),
    "equal_element_mask": lambda p, y, a, b: torch.eq(a, b, out=y),
    "heaviside": lambda p, y, x: torch.gt(x, 0, out=y),
    "floor": lambda p, y, x: torch.clamp_min(x, p[0], out=y),
    "ceiling": lambda p, y, x: torch.clamp_max(x, p[0], out=y),
    "pow": lambda p, y, x: torch.pow(x, p[0], out=y),
    "exp_limited": lambda p, y, x: torch.clamp(x, p[0], p[1], out=y).exp_(),
    "round_down": make_unary_call(torch.floor),
    "fabs": make_unary_call(torch.abs),
    **{name: make_unary_call(getattr(torch, name)) for name in SAME_NAME.split()},
    # <kmat/broadcast.h>
    "add_vec_to_rows": lambda p, y, v: add(y, p[0], v, p[1]),
    "add_vec_to_cols": lambda p, y, v: add(y, p[0], v[:, None], p[1]),
    "mul_cols_vec": lambda p, y, v: y.mul_(v),
    "mul_rows_vec": lambda p, y, v: y.mul_(v[:, None]),
    "div_rows_vec": lambda p, y, v: y.div_(v[:, None]),
    "mul_rows_group_mat": lambda p, y, x: view_groups(y, x).mul_(x[..., None]),
    "add_diag_vec_mat": lambda p, y, v, x: scale_in_place(y, p[2]).addcmul_(
        v[:, None], apply_transpose(x, p[1]), value=p[0]
    ),
    "add_mat_diag_vec": lambda p, y, x, v: scale_in_place(y, p[2]).addcmul_(
        apply_transpose(x, p[1]), v, value=p[0]
    ),
    "matrix_add_vec_vec": lambda p, y, a, b: y.addr_(a, b, alpha=p[0]),
    # <kmat/reduce.h>
    "sum": lambda p, x: x.sum().item(),
    "max": lambda p, x: x.max().item(),
    "min": lambda p, x: x.min().item(),
    "largest_abs_elem": lambda p, x: norm(x, torch.inf).item(),
    "sum_log": lambda p, x: x.log().sum().item(),
    "log_sum_exp": lambda p, x: x.view(-1).logsumexp(0).item(),
    "trace": lambda p, x: x.trace().item(),
    "frobenius_norm": lambda p, x: norm(x).item(),
    "norm": lambda p, x: norm(x, p[0]).item(),
    "max_index": lambda p, x: x.argmax().item(),
    "min_index": lambda p, x: x.argmin().item(),
    "vec_vec": lambda p, a, b: a.dot(b).item(),
    "vec_mat_vec": lambda p, a, m, b: a.dot(m.mv(b)).item(),
    "trace_mat_mat": lambda p, a, b: (
        a.view(-1).dot(apply_transpose(b, not p[0]).reshape(-1)).item()
    ),
    "add_row_sum_mat": lambda p, v, x: torch.sum(x, 0, out=v),
    "add_col_sum_mat": lambda p, v, x: torch.sum(x, 1, out=v),
    "add_mat_vec": lambda p, y, m, v: y.addmv_(apply_transpose(m, p[1]), v, alpha=p[0], beta=p[2]),
    "add_diag_mat2": lambda p, v, x: norm(x, dim=int(not p[1]), out=v).square_(),
    "add_diag_mat_mat": lambda p, v, a, b: torch.linalg.vecdot(
        apply_transpose(a, p[1]), apply_transpose(b, not p[2]), out=v
    ),
    "log_sum_exp_per_row": lambda p, v, x: torch.logsumexp(x, 1, out=v),
    "mean_var_per_col": lambda p, mean, var, x: torch.var_mean(x, 0, correction=0),
    "find_row_max_id": lambda p, x, ids: torch.argmax(x, 1, out=ids),
    # <kmat/nnet.h>
    "sigmoid": make_unary_call(torch.sigmoid),
    "soft_hinge": make_unary_call(F.softplus),
    "apply_gelu": lambda p, y, x: aten.gelu.out(x, out=y),
    "apply_silu": lambda p, y, x: aten.silu.out(x, out=y),
    "diff_gelu": lambda p, y, x, diff: aten.gelu_backward(diff, x, grad_input=y),
    "diff_silu": lambda p, y, x, diff: aten.silu_backward(diff, x, grad_input=y),
    "diff_sigmoid": lambda p, y, value, diff: aten.sigmoid_backward(diff, value, grad_input=y),
    "diff_tanh": lambda p, y, value, diff: aten.tanh_backward(diff, value, grad_input=y),
    "softmax": lambda p, y, x: torch.softmax(x.view(-1), 0, out=y.view(-1)),
    "log_softmax": lambda p, y, x: torch.log_softmax(x.view(-1), 0, out=y.view(-1)),
    "softmax_per_row": lambda p, y, x: torch.softmax(x, 1, out=y),
    "log_softmax_per_row": lambda p, y, x: torch.log_softmax(x, 1, out=y),
    "diff_softmax_per_row": lambda p, y, value, diff: torch._softmax_backward_data(
        diff, value, 1, y.dtype, grad_input=y
    ),
    "diff_log_softmax_per_row": lambda p, y, value, diff: torch._log_softmax_backward_data(
        diff, value, 1, y.dtype, out=y
    ),
    "normalize_per_row": lambda p, y, x: torch.rms_norm(x, x.shape[1:]),
    "group_pnorm": lambda p, y, x: norm(view_groups(x, y), p[1], dim=2, out=y),
    "group_max": lambda p, y, x: torch.amax(view_groups(x, y), 2, out=y),
    "group_max_deriv": lambda p, y, x, m: torch.eq(
        view_groups(x, m), m[..., None], out=view_groups(y, m)
    ),
    # <kmat/gather.h> and <kmat/select.h>
    "copy_rows": lambda p, y, x, i: torch.index_select(x, 0, i, out=y),
    "add_rows": lambda p, y, x, i: y.add_(x.index_select(0, i), alpha=p[1]),
    "mul_rows": lambda p, y, x, i: y.mul_(x.index_select(0, i)),
    "copy_to_rows": lambda p, y, x, i: y.index_copy_(0, i, x),
    "add_to_rows": lambda p, y, x, i: y.index_add_(0, i, x, alpha=p[1]),
    "copy_cols": lambda p, y, x, i: torch.index_select(x, 1, i, out=y),
    "add_cols": lambda p, y, x, i: y.add_(x.index_select(1, i)),
    "splice": lambda p, y, x, offsets: splice(x, offsets, y),
    "add_elements": lambda p, y, at, v: y.index_put_(tuple(at), v, accumulate=True),
    "add_elements_at": lambda p, y, at, v: y.index_put_(tuple(at), v, accumulate=True),
    "lookup": lambda p, x, at, v: x[at[0], at[1]],
    "copy_elements": lambda p, v, x, i: torch.gather(
        apply_transpose(x, p[0]), 1, i[:, None], out=v[:, None]
    ),
    "top_k_per_row": lambda p, y, ids, x: torch.topk(x, y.shape[1], out=(y, ids.view(y.shape))),
    # <kmat/random.h>
    "set_rand_uniform": lambda p, y: y.uniform_(),
    "set_randn": lambda p, y: y.normal_(),
    "add_gauss_noise": lambda p, y: y.add_(torch.randn_like(y), alpha=p[0]),
    "binarize_probs": lambda p, y, x: torch.bernoulli(x, out=y),
}


def find_call(operation: str) -> Callable[..., object] | None:
    return CALLS.get(operation) or CALLS.get(operation.partition("_")[2])
