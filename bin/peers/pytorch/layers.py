"""PyTorch's versions of the rows of bin/bench/models/layers.c, each in PyTorch's usual layout."""

import functools
import re
from collections.abc import Callable

import torch
from torch.nn import functional

from pytorch.others import Call


def parse_sizes(shape: str) -> list[int]:
    return [int(size) for size in re.findall(r"\d+", shape)]


def build_layer_norm(shape: str, *, is_backward: bool) -> Call:
    x = torch.randn(parse_sizes(shape))
    gain, bias = torch.randn(2, x.shape[-1])
    if not is_backward:
        return lambda: functional.layer_norm(x, gain.shape, gain, bias)
    y, mean, inverse_deviation = torch.native_layer_norm(x, gain.shape, gain, bias, 1e-5)
    return lambda: torch.ops.aten.native_layer_norm_backward(
        y, x, gain.shape, mean, inverse_deviation, gain, bias, [True] * 3
    )


def build_group_norm(shape: str) -> Call:
    batch_size, length, width = parse_sizes(shape)
    x = torch.randn(batch_size, width, length)
    gain, bias = torch.randn(2, width)
    return lambda: functional.gelu(functional.group_norm(x, width, gain, bias))


def build_pooling(shape: str) -> Call:
    batch_size, length, width = parse_sizes(shape)
    x = torch.randn(batch_size, width, length)
    return lambda: torch.cat(torch.std_mean(x, dim=2, correction=0), dim=1)


def build_conv(shape: str, *, is_backward: bool) -> Call:
    """The input includes the padding, because PyTorch's own padding must be symmetric."""
    sizes = parse_sizes(shape)
    batch_size, length, inputs, outputs, tap_count, stride, dilation, groups, padding = sizes
    x = torch.randn(batch_size, inputs, length + padding)
    w, bias = torch.randn(outputs, inputs // groups, tap_count), torch.randn(outputs)
    run_forward = functools.partial(functional.conv1d, x, w, bias, stride, 0, dilation, groups)
    if not is_backward:
        return run_forward
    y = run_forward()
    return lambda: torch.ops.aten.convolution_backward(
        y, x, w, [outputs], [stride], [0], [dilation], False, [0], groups, [True] * 3
    )


LAYER_BUILDERS: dict[str, Callable[[str], Call | None]] = {
    "layer-norm": functools.partial(build_layer_norm, is_backward=False),
    "layer-norm-backward": functools.partial(build_layer_norm, is_backward=True),
    "group-norm-gelu": build_group_norm,
    "statistics-pooling": build_pooling,
    "conv1d": functools.partial(build_conv, is_backward=False),
    "conv1d-backward": functools.partial(build_conv, is_backward=True),
}
