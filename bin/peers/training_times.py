"""Times PyTorch on the feature, CTC and optimizer rows of `kmat-bench --suite models`.

Prints op, shape, dtype and microseconds. The fbank and MFCC rows need torchaudio.
"""

import argparse
import functools
from collections.abc import Iterator

import torch
from pytorch.others import Call
from torch.nn import functional
from torch_times import measure_call_seconds

CTC_SHAPES = [(32, 500, 100, 500), (16, 750, 220, 32), (64, 250, 40, 5000), (1, 100, 20, 72)]

Row = tuple[str, str, Call]


def list_feature_rows(device: str) -> Iterator[Row]:
    from torchaudio.compliance import kaldi

    for name, seconds in [("fbank", 600), ("fbank", 5), ("mfcc", 600)]:
        samples = torch.randn(1, 16000 * seconds, device=device)
        options = {"num_mel_bins": 80} if name == "fbank" else {"use_energy": True}
        yield name, f"{seconds}s", functools.partial(getattr(kaldi, name), samples, **options)


def make_ctc_call(device: str, shape: tuple[int, int, int, int], *, uses_cudnn: bool) -> Call:
    """PyTorch selects cuDNN for concatenated int32 labels in host memory."""
    batch_size, frame_count, label_count, class_count = shape
    logits = torch.randn(frame_count, batch_size, class_count, device=device, requires_grad=True)
    labels = torch.randint(1, class_count, (batch_size * label_count,))
    labels = labels.int() if uses_cudnn else labels.to(device)
    lengths = (frame_count,) * batch_size, (label_count,) * batch_size

    def compute_gradient() -> None:
        loss = functional.ctc_loss(logits.log_softmax(2), labels, *lengths, reduction="sum")
        torch.autograd.grad(loss, logits)

    return compute_gradient


def list_ctc_rows(device: str) -> Iterator[Row]:
    for shape in CTC_SHAPES:
        text = "batch={},frames={},labels={},classes={}".format(*shape)
        yield "ctc-loss", text, make_ctc_call(device, shape, uses_cudnn=False)
        if device == "cuda":
            yield "ctc-loss", text, make_ctc_call(device, shape, uses_cudnn=True)


def make_optimizer_call(device: str, name: str, layer_count: int, width: int) -> Call:
    shapes = [(width, width), (width,)] * layer_count
    parameters = [torch.randn(shape, device=device) for shape in shapes]
    for parameter in parameters:
        parameter.grad = torch.randn_like(parameter)
    optimizer = (
        torch.optim.AdamW(parameters, weight_decay=0.01, fused=True)
        if name == "adamw-step"
        else torch.optim.SGD(parameters, momentum=0.9, weight_decay=0.01, fused=True)
    )

    def run_step() -> None:
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        optimizer.step()

    return run_step


def list_optimizer_rows(device: str) -> Iterator[Row]:
    large = 100, 1024 if device == "cuda" else 384
    for name, shape in [("adamw-step", (12, 128)), ("adamw-step", large), ("sgd-step", large)]:
        yield name, "layers={},width={}".format(*shape), make_optimizer_call(device, name, *shape)


GROUPS = {"features": list_feature_rows, "ctc": list_ctc_rows, "optimizers": list_optimizer_rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("groups", nargs="+", choices=GROUPS)
    options = parser.parse_args()
    synchronize = torch.cuda.synchronize if options.device == "cuda" else torch.cpu.synchronize
    for group in options.groups:
        for name, shape, call in GROUPS[group](options.device):
            microseconds = 1e6 * measure_call_seconds(call, synchronize, 0.01)
            print(name, shape, "f32", f"{microseconds:.1f}", sep="\t", flush=True)


if __name__ == "__main__":
    main()
