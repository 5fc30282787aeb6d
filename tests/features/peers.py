#!/usr/bin/env python3
"""peers.py LIBKMAT WAV...

Compares kmat's features of 16 kHz, 16-bit recordings with those of Kaldi's programs, which must be
on PATH, and with transformers' Whisper features. KMAT_DEVICE selects the device.
"""

import ctypes as c
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
from transformers import WhisperFeatureExtractor

sys.path.insert(0, str(Path(__file__).parent.parent / "interop"))
from binding import Kmat, Matrix, Vector


def declare_fields(field_type, names):
    return [(name, field_type) for name in names.split()]


class FbankOptions(c.Structure):
    _fields_ = [
        *declare_fields(c.c_int32, "bin_count window_type"),
        *declare_fields(c.c_double, "sample_rate sample_scale frame_length_ms frame_shift_ms"),
        *declare_fields(c.c_double, "low_frequency high_frequency preemphasis dither"),
        ("rng", c.c_void_p),
        *declare_fields(c.c_double, "energy_floor vtln_warp vtln_low vtln_high"),
        *declare_fields(c.c_bool, "reflects_edges keeps_dc_offset uses_unpadded_fft adds_energy"),
        *declare_fields(c.c_bool, "uses_windowed_energy is_htk_compatible"),
        *declare_fields(c.c_bool, "uses_magnitude is_linear"),
    ]


class MfccOptions(c.Structure):
    _fields_ = [
        ("fbank", FbankOptions),
        ("cepstrum_count", c.c_int32),
        ("keeps_c0", c.c_bool),
        ("lifter", c.c_double),
    ]


class LogMelOptions(c.Structure):
    _fields_ = [("bin_count", c.c_int32), ("min_frame_count", c.c_int64)]


KALDI_CASES = {
    "": FbankOptions(),
    "--num-mel-bins=80 --snip-edges=false": FbankOptions(80, reflects_edges=True),
    "--window-type=hamming --low-freq=0": FbankOptions(window_type=2, low_frequency=-1),
    "--window-type=hanning --vtln-warp=0.88": FbankOptions(window_type=1, vtln_warp=0.88),
    "--window-type=sine --vtln-warp=1.1": FbankOptions(window_type=4, vtln_warp=1.1),
    "--window-type=blackman --use-power=false": FbankOptions(window_type=5, uses_magnitude=True),
    "--window-type=rectangular --high-freq=-400": FbankOptions(window_type=3, high_frequency=-400),
    "--use-energy=true --htk-compat=true": FbankOptions(adds_energy=True, is_htk_compatible=True),
    "--use-energy=true --energy-floor=1e7": FbankOptions(adds_energy=True, energy_floor=1e7),
    "--frame-length=20.1 --frame-shift=7.3": FbankOptions(frame_length_ms=20.1, frame_shift_ms=7.3),
    "--round-to-power-of-two=false": FbankOptions(uses_unpadded_fft=True),
    "--remove-dc-offset=false --preemphasis-coefficient=0": FbankOptions(
        keeps_dc_offset=True, preemphasis=-1
    ),
    "--num-ceps=13": MfccOptions(),
    "--num-ceps=40 --num-mel-bins=40 --use-energy=false": MfccOptions(FbankOptions(40), 40, True),
    "--raw-energy=false --cepstral-lifter=0": MfccOptions(
        FbankOptions(uses_windowed_energy=True), lifter=-1
    ),
    "--htk-compat=true --use-energy=false": MfccOptions(
        FbankOptions(is_htk_compatible=True), keeps_c0=True
    ),
}


def read_samples(path):
    with wave.open(path) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16).astype(np.float32)


def compute_features(kmat, kind, samples, options):
    host_samples = kmat.import_tensor("vector", samples)
    device_samples, features, result = Vector(), Matrix(), Matrix()
    kmat.cu_vector_assign_from_host(device_samples, host_samples)
    kmat.call(f"cu_matrix_compute_{kind}", features, device_samples, options)
    kmat.cu_matrix_assign_to_host(features, result, 0)
    return np.from_dlpack(kmat.make_exporter("matrix", result))


def run_kaldi(kind, flags, path):
    command = [f"compute-{kind}-feats", "--dither=0", *flags.split(), "scp:-", "ark:-"]
    archive = subprocess.run(command, input=f"a {path}\n".encode(), capture_output=True, check=True)
    row_count = int.from_bytes(archive.stdout[8:12], "little")
    return np.frombuffer(archive.stdout[17:], np.float32).reshape(row_count, -1)


def measure_kaldi_error(kmat, flags, options, path):
    kind = "mfcc" if isinstance(options, MfccOptions) else "fbank"
    actual = compute_features(kmat, kind, read_samples(path), options)
    return np.abs(actual - run_kaldi(kind, flags, path)).max()


def measure_whisper_error(kmat, bin_count, samples):
    extractor = WhisperFeatureExtractor(bin_count)
    padding = "longest" if len(samples) > extractor.n_samples else "max_length"
    expected = extractor(samples, sampling_rate=16000, truncation=False, padding=padding)
    actual = compute_features(kmat, "log_mel", samples, LogMelOptions(bin_count))
    return np.abs(actual - expected.input_features[0].T).max()


def main():
    kmat, paths = Kmat(sys.argv[1]), sys.argv[2:]
    results = [
        (max(measure_kaldi_error(kmat, flags, options, path) for path in paths), 2e-3, flags)
        for flags, options in KALDI_CASES.items()
    ]
    recordings = [read_samples(path) / 32768 for path in paths]
    recordings.append(np.resize(np.concatenate(recordings), 700001))
    for bin_count in (80, 128):
        error = max(measure_whisper_error(kmat, bin_count, samples) for samples in recordings)
        results.append((error, 1e-4, f"log-mel with {bin_count} bins"))
    for error, tolerance, name in results:
        print(f"{'ok' if error <= tolerance else 'FAIL':4} {error:.1e} {name}")
    return 0 if all(error <= tolerance for error, tolerance, _ in results) else 1


if __name__ == "__main__":
    sys.exit(main())
