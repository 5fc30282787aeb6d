#!/usr/bin/env python3
"""peers.py BUILD_DIRECTORY FEATURE_ARCHIVE TEXT

Compares the CTC loss, the optimizers and examples/ctc-train with PyTorch in float64. TEXT has a
transcript for each key of the archive. KMAT_DEVICE selects kmat's device.
"""

import ctypes as c
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch.nn import functional

sys.path.insert(0, str(Path(__file__).parent.parent / "interop"))
from binding import Kmat, Matrix, Vector


class Parameter(c.Structure):
    _fields_ = [("value", Matrix), ("gradient", Matrix), ("defaults", c.c_double * 2)]


class OptimizerOptions(c.Structure):
    _fields_ = [
        ("method", c.c_int),
        *((name, c.c_double) for name in ("learning_rate", "weight_decay", "momentum")),
        ("uses_nesterov", c.c_bool),
        ("defaults", c.c_double * 4),
        ("max_gradient_norm", c.c_double),
    ]


class Opaque(c.Structure):
    _fields_ = [("bytes", c.c_uint64 * 64)]


def upload_matrix(kmat, tensor):
    result = Matrix()
    kmat.cu_matrix_assign_from_host(result, kmat.import_tensor("matrix", tensor.float()), 0)
    return result


def download_matrix(kmat, matrix):
    result = torch.empty(matrix.rows, matrix.cols, dtype=torch.float64)
    kmat.cu_matrix_copy_to_host(matrix, kmat.import_tensor("matrix", result), 0)
    return result


def compute_torch_ctc(logits, labels):
    logits = logits.clone().requires_grad_()
    lengths = (len(logits),), (len(labels),)
    loss = functional.ctc_loss(logits.log_softmax(1)[:, None], labels, *lengths, reduction="sum")
    return loss.item(), torch.autograd.grad(loss, logits)[0]


def compare_ctc(kmat):
    logits, labels = 3 * torch.randn(1500, 200), torch.randint(1, 200, (300,))
    expected_loss, expected = compute_torch_ctc(logits.double(), labels)
    values, cu_labels, losses = upload_matrix(kmat, logits), Vector(), Vector()
    kmat.cu_array_assign_from_host(cu_labels, kmat.import_tensor("array", labels.int()))
    kmat.cu_vector_resize(losses, 1, 0)
    kmat.cu_matrix_compute_ctc_loss(losses, values, values, None, cu_labels, None, None)
    loss = kmat.call_for_value(c.c_double, "cu_vector_get", losses, 0)
    torch_error = (compute_torch_ctc(logits, labels)[1] - expected).abs().max()
    yield abs(loss / expected_loss - 1), 1e-6, "CTC loss, relative"
    error = (download_matrix(kmat, values) - expected).abs().max()
    yield error, 2e-5, f"CTC derivative; PyTorch's own float32 error is {torch_error:.1e}"


def compare_optimizer(kmat, options, make_optimizer):
    weights = [torch.randn(shape).double() for shape in [(300, 70), (1, 33)]]
    parameters = (Parameter * 2)(
        *(Parameter(upload_matrix(kmat, w), upload_matrix(kmat, w)) for w in weights)
    )
    optimizer, reference = Opaque(), make_optimizer(weights)
    kmat.cu_optimizer_initialize(optimizer, parameters, 2, options)
    for _ in range(20):
        for weight, parameter in zip(weights, parameters, strict=True):
            weight.grad = torch.randn(weight.shape).double()
            kmat.cu_matrix_copy_from_mat(parameter.gradient, upload_matrix(kmat, weight.grad), 0)
        torch.nn.utils.clip_grad_norm_(weights, options.max_gradient_norm)
        reference.step()
        kmat.cu_optimizer_update_parameters(optimizer)
    error = (download_matrix(kmat, parameters[0].value) - weights[0]).abs().max()
    return error, 1e-5, f"20 steps of {type(reference).__name__}"


def apply_layer(weights, name, x, dilation=1):
    taps = weights[f"{name}.weight"].split(x.shape[1], 1)
    row_count = len(x) - (len(taps) - 1) * dilation
    products = (x[k * dilation :][:row_count] @ tap.T for k, tap in enumerate(taps))
    return sum(products) + weights.get(f"{name}.bias", 0)


def compute_model_loss(weights, features, transcript):
    x = (features - features.mean(0)) / (features.var(0, correction=0) + 1e-5).sqrt()
    x = x[: len(x) // 2 * 2].reshape(len(x) // 2, -1)
    x = x[torch.arange(-10, len(x) + 10).clamp(0, len(x) - 1)]
    x = functional.rms_norm(apply_layer(weights, "tdnn1", x).relu(), (256,))
    for index, dilation in enumerate([1, 2, 3, 3], 2):
        y = apply_layer(weights, f"tdnnf{index}.linear", x, dilation)
        y = apply_layer(weights, f"tdnnf{index}.affine", y, dilation)
        x = functional.rms_norm(y.relu(), (256,)) + 0.66 * x[dilation:-dilation]
    log_probabilities = apply_layer(weights, "output", x).log_softmax(1)[:, None]
    labels = torch.tensor(list(transcript.encode()))
    return functional.ctc_loss(log_probabilities, labels, (len(x),), (len(labels),))


def train_reference(checkpoint, features, transcripts, step_count):
    weights = {
        name: tensor.double().requires_grad_()
        for name, tensor in checkpoint.items()
        if not name.startswith("optimizer")
    }
    optimizer = torch.optim.AdamW(
        {"params": tensor, "weight_decay": 0.01 * name.endswith("weight")}
        for name, tensor in weights.items()
    )
    for step in range(1, step_count + 1):
        losses = [compute_model_loss(weights, x.double(), transcripts[k]) for k, x in features]
        optimizer.zero_grad()
        (loss := torch.stack(losses).mean()).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1)
        for group in optimizer.param_groups:
            group["lr"] = 0.003 * min(step / 20, 1)
        optimizer.step()
        yield loss.item()


def compare_example(build_directory, archive, text, directory):
    step_count = 30
    copy = [build_directory / "bin/tools/kmat-copy", f"ark:{archive}"]
    subprocess.run([*copy, f"safetensors:{directory}/features"], check=True)
    train = [build_directory / "examples/ctc-train/ctc-train", f"ark:{archive}", f"ark:{text}"]
    train += [f"{directory}/model", "--batch-size=10000"]
    subprocess.run([*train, "--epochs=0"], check=True)
    lines = [line.split() for line in Path(text).read_text().splitlines()]
    transcripts = {key: " ".join(words) for key, *words in lines}
    features = load_file(f"{directory}/features").items()
    expected = list(
        train_reference(load_file(f"{directory}/model"), features, transcripts, step_count)
    )
    output = subprocess.check_output([*train, f"--epochs={step_count}"], text=True)
    actual = [float(line.split()[-1]) for line in output.splitlines()]
    error = max(abs(a / b - 1) for a, b in zip(actual, expected, strict=True))
    name = f"ctc-train's loss, relative, as it falls from {actual[0]:.2f} to {actual[-1]:.2f}"
    return error, 1e-3, name


def main():
    build_directory = Path(sys.argv[1]).resolve()
    kmat = Kmat(str(build_directory / "libkmat.so"))
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as directory:
        results = [
            *compare_ctc(kmat),
            compare_optimizer(
                kmat,
                OptimizerOptions(0, 0.1, 0.01, 0.9, True, max_gradient_norm=146),
                lambda weights: torch.optim.SGD(weights, 0.1, 0.9, 0, 0.01, nesterov=True),
            ),
            compare_optimizer(
                kmat,
                OptimizerOptions(1, 0.1, 0.05, max_gradient_norm=1),
                lambda weights: torch.optim.AdamW(weights, 0.1, weight_decay=0.05),
            ),
            compare_example(build_directory, *sys.argv[2:], directory),
        ]
    for error, tolerance, name in results:
        print(f"{'ok' if error <= tolerance else 'FAIL':4} {error:.1e} {name}")
    return 0 if all(error <= tolerance for error, tolerance, _ in results) else 1


if __name__ == "__main__":
    sys.exit(main())
