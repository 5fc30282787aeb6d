"""The rows of `kmat-bench --suite models` in PyTorch, with random weights of the default dtype.

Each builder takes a row's shape and returns its call, or None if it does not know that shape.
As in kmat, self-attention's projections are one product, and the caches are preallocated.
"""

import functools
import re
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from pytorch.others import Call

HEAD_SIZE = 64
# width, layer count, mel bin count, vocabulary size
WHISPER_SIZES = {"base": (512, 6, 80, 51865), "large-v3": (1280, 32, 128, 51866)}
WHISPER_POSITION_COUNT = 1500


def parse_batch_size(shape: str) -> int:
    return int(shape.rpartition("batch=")[2])


def view_heads(x: Tensor) -> Tensor:
    return x.view(*x.shape[:2], -1, HEAD_SIZE).transpose(1, 2)


def create_cache(batch_size: int, length: int, width: int) -> Tensor:
    return torch.randn(2, batch_size, width // HEAD_SIZE, length, HEAD_SIZE)


def create_feed_forward(width: int, hidden_size: int, activation: nn.Module) -> nn.Module:
    return nn.Sequential(nn.Linear(width, hidden_size), activation, nn.Linear(hidden_size, width))


class Attention:
    """Self-attention writes its keys and values at the end of `cache`, if there is one."""

    def __init__(self, width: int, cache: Tensor | None = None, *, is_cross: bool = False) -> None:
        self.input = nn.Linear(width, width if is_cross else 3 * width)
        self.output = nn.Linear(width, width)
        self.cache = cache

    def __call__(self, x: Tensor) -> Tensor:
        q, *memory = (view_heads(block) for block in self.input(x).split(x.shape[-1], -1))
        if self.cache is not None:
            for i, rows in enumerate(memory):
                self.cache[i, :, :, -x.shape[1] :] = rows
            memory = [self.cache[0], self.cache[1]]
        context = functional.scaled_dot_product_attention(q, *memory)
        return self.output(context.transpose(1, 2).reshape(x.shape))


Layer = Callable[[Tensor], Tensor]


def add_residual(width: int, layer: Layer, *, is_post_norm: bool = False) -> Layer:
    norm = nn.LayerNorm(width)
    return (lambda x: norm(x + layer(x))) if is_post_norm else (lambda x: x + layer(norm(x)))


def apply_layers(layers: list[Layer], x: Tensor) -> Tensor:
    for layer in layers:
        x = layer(x)
    return x


def create_encoder_layers(width: int, count: int, *, is_post_norm: bool) -> list[Layer]:
    return [
        add_residual(width, layer, is_post_norm=is_post_norm)
        for _ in range(count)
        for layer in (Attention(width), create_feed_forward(width, 4 * width, nn.GELU()))
    ]


def build_whisper_encoder(shape: str) -> Call:
    width, layer_count, mel_count, _ = WHISPER_SIZES[shape.split(",")[0]]
    mel = torch.randn(parse_batch_size(shape), mel_count, 2 * WHISPER_POSITION_COUNT)
    positions = torch.randn(WHISPER_POSITION_COUNT, width)
    layers: list[Layer] = [
        nn.Conv1d(mel_count, width, 3, padding=1),
        nn.GELU(),
        nn.Conv1d(width, width, 3, stride=2, padding=1),
        nn.GELU(),
        lambda x: (x.mT + positions).contiguous(),
        *create_encoder_layers(width, layer_count, is_post_norm=False),
        nn.LayerNorm(width),
    ]
    return lambda: apply_layers(layers, mel)


def build_whisper_decoder_step(shape: str) -> Call:
    width, layer_count, _, vocabulary_size = WHISPER_SIZES[shape.split(",")[0]]
    batch_size = parse_batch_size(shape)
    embedding, position = torch.randn(vocabulary_size, width), torch.randn(width)
    tokens = torch.zeros(batch_size, 1, dtype=torch.int64)
    layers = [
        add_residual(width, layer)
        for _ in range(layer_count)
        for layer in (
            Attention(width, create_cache(batch_size, 64, width)),
            Attention(
                width, create_cache(batch_size, WHISPER_POSITION_COUNT, width), is_cross=True
            ),
            create_feed_forward(width, 4 * width, nn.GELU()),
        )
    ]
    layers += [nn.LayerNorm(width), lambda x: functional.linear(x, embedding).argmax(-1)]
    return lambda: apply_layers(layers, functional.embedding(tokens, embedding) + position)


def build_wav2vec2(shape: str) -> Call:
    samples = torch.randn(parse_batch_size(shape), 1, 160_000)
    layers: list[Layer] = [nn.Conv1d(1, 512, 10, 5, bias=False), nn.GroupNorm(512, 512), nn.GELU()]
    for tap_count in 3, 3, 3, 3, 2, 2:
        layers += [nn.Conv1d(512, 512, tap_count, 2, bias=False), nn.GELU()]
    position_conv = nn.Conv1d(768, 768, 128, padding=64, groups=16)
    layers += [
        lambda x: x.mT,
        nn.LayerNorm(512),
        nn.Linear(512, 768),
        lambda x: x + functional.gelu(position_conv(x.mT)[:, :, :-1]).mT,
        nn.LayerNorm(768),
        *create_encoder_layers(768, 12, is_post_norm=True),
        nn.Linear(768, 32),
    ]
    return lambda: apply_layers(layers, samples)


def create_streaming_convolution(batch_size: int, width: int, tap_count: int) -> Layer:
    gates, output = nn.Linear(width, 2 * width), nn.Linear(width, width)
    depthwise = nn.Conv1d(width, width, tap_count, groups=width)
    state = torch.zeros(batch_size, width, tap_count - 1)

    def apply_convolution(x: Tensor) -> Tensor:
        frames = torch.cat([state, functional.glu(gates(x)).mT], -1)
        state.copy_(frames[:, :, 1 - tap_count :])
        return output(functional.silu(depthwise(frames)).mT)

    return apply_convolution


def build_conformer_chunk(shape: str) -> Call:
    frame_count, batch_size = map(int, re.findall(r"\d+", shape))
    width = 256
    chunk = torch.randn(batch_size, frame_count, width)
    layers: list[Layer] = []
    for _ in range(12):
        block = (
            create_feed_forward(width, 2048, nn.SiLU()),
            Attention(width, create_cache(batch_size, 64 + frame_count, width)),
            create_streaming_convolution(batch_size, width, 15),
            create_feed_forward(width, 2048, nn.SiLU()),
        )
        layers += [*(add_residual(width, layer) for layer in block), nn.LayerNorm(width)]
    return lambda: apply_layers(layers, chunk)


def build_attention(shape: str, *, is_causal: bool) -> Call | None:
    if not re.fullmatch(r"\d+(x\d+){3}", shape):
        return None
    batch_size, head_count, length, head_size = map(int, shape.split("x"))
    q, k, v = torch.randn(batch_size, length, 3, head_count, head_size).permute(2, 0, 3, 1, 4)
    return lambda: functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal)


BUILDERS: dict[str, Callable[[str], Call | None]] = {
    "attention": functools.partial(build_attention, is_causal=False),
    "attention-causal": functools.partial(build_attention, is_causal=True),
    "whisper-encoder": build_whisper_encoder,
    "whisper-decoder-step": build_whisper_decoder_step,
    "wav2vec2": build_wav2vec2,
    "conformer-chunk": build_conformer_chunk,
}
